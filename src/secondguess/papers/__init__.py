"""What serves only to reproduce the two papers."""
