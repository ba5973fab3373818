"""The public functions of ``.fig``."""
