# Each member is trained by several processes, one a device, which share every batch.
defaults:
  - default

processes: 2
