"""Metrics, the callbacks that drive them, and their intervals."""
