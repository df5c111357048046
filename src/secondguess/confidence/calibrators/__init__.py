"""From features to the probability of being right."""
