"""Finish labelling a file in rounds: learn from the reviews, check a random sample, and review what is left."""
