"""Per-item statistics of the label probabilities that a language model assigned to documents."""
