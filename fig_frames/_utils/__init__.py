"""Helpers that depend on no other module of the package."""
