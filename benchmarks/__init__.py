"""Benchmarks of fig_frames. Run them with ``python -m benchmarks``."""
