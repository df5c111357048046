# Which of the paper's features help?
defaults:
  - confidence
  - override /dataset: hwu64

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      features: posterior,ensemble,gradient,paper
