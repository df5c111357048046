"""Metrics, the callbacks that drive them, routing, intervals and certified thresholds."""
