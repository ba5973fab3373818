"""Adapters from the frames of each backend to the interface that the engine reads."""
