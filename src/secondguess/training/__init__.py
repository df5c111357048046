"""Members: how one is trained, and where many are."""
