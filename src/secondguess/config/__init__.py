"""From Hydra's configs to checked, typed values."""
