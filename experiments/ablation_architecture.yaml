# Does the cell matter?
defaults:
  - confidence
  - override /dataset: hwu64

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: lstm,gru,bilstm
