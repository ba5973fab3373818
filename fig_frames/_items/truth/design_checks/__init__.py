"""The checks under the code ``random_sample``: whether a coded sample fits its stated design."""
