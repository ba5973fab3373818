"""The Excel workbooks in which coders label a sample."""
