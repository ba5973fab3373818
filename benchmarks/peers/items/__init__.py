"""Peers of the ``.items`` functions."""
