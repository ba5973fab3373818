"""The declared design of a study: its replicates and data sets."""
