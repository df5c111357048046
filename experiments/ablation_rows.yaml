# How many rows does the calibrator need?
defaults:
  - confidence
  - override /dataset: hwu64

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      calibration.rows: 250,500,1000,2000
