"""Estimators, confidence intervals and ranking, for both accessors."""
