"""Conversion of a language model's replies to label probabilities.

A *request* is one document asked one item, and a *reply* is the model's output for it. A reply is
a sequence of generation *steps*. Each step has an *emitted* token, and may have *top logprobs*:
the most probable tokens at that step, with their log probabilities.
"""
