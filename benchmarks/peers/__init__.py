"""Peers: what a competent user would write in place of fig_frames, without any validation.

A peer starts from the same frames as fig_frames and computes the same table. Most return only a
checksum of it. The other columns are computed all the same, so that the timings are comparable.
"""
