"""The suites that require PyTorch."""
