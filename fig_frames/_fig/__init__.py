"""Fractional Information Gain (FIG): its query plans, scores, metrics and result tables."""
