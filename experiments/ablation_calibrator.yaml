# Are trees the right calibrator for a few hundred errors?
defaults:
  - confidence
  - override /dataset: hwu64

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      calibrator: gbdt,logistic,isotonic,temperature
