"""From a classifier's `Outputs` to the table of scored rows: features, calibrators, other scores and novelty."""
