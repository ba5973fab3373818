"""The public functions on frames of item results, one per module."""
