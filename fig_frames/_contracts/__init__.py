"""Constraints on columns and parameters, and the errors that report their violations."""
