"""Peers of the ``.fig`` functions."""
