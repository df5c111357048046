"""Monte Carlo dropout and its decomposition over words."""
