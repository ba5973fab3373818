"""Simulation studies of interval coverage. The tests use them too, so they import no peers."""
