# Members trained with a loss meant to calibrate them: the paper's future work.
defaults:
  - confidence
  - override /dataset: hwu64

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      loss: cross_entropy,focal
