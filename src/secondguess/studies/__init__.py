"""The word-level paper's experiments."""
