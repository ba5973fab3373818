"""The accessors ``.fig`` and ``.items``, which delegate to the public functions."""
