"""Transformers as classifiers: those that we fine-tune, and published ones as they are."""
