"""Fitting of base rates, and their lookup for each eval row."""
