"""From `Outputs` to a confidence, a decision, a label set and novelty. It knows nothing of networks."""
