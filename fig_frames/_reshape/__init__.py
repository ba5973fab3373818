"""Conversion of sequences and matrices to frames with one row per response."""
