# A sweep's jobs side by side on this machine. They share members through the cache.
defaults:
  - joblib

n_jobs: 2
