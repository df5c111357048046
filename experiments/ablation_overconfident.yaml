# Members with no dropout, weight decay or early stopping, whose softmax is overconfident.
defaults:
  - confidence
  - override /dataset: hwu64

model:
  dropout: 0.0
  word_dropout: 0.0

trainer:
  max_epochs: 20
  patience: null
  weight_decay: 0.0

mc:
  passes: 0

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      calibrator: gbdt,temperature
