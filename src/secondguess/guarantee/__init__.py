"""Bounds, threshold searches and label sets, as functions on arrays. Nothing here knows what a text is."""
