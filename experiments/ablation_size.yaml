# Does a larger ensemble give better features?
defaults:
  - confidence
  - override /dataset: hwu64

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ensemble.size: 2,3,5,7,10
