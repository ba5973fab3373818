"""Errors and warnings for common mistakes in responses, splits and predictions."""
