"""Simulated responses of 40 students to 10 items, for the tests of the executors and sources."""

import fig_frames as ff

SIMULATED_TRAIN, SIMULATED_EVAL = ff.datasets.simulate_responses(40, 10, library="polars")
