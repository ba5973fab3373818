"""Adapters from each provider's response format to the common ``Reply`` model."""
