"""Instruments, and the encoding of labels and tokens as integer codes."""
