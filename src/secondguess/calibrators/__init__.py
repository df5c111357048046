"""From a split's scores and features to the probability of being right."""
