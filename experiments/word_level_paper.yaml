# The word-level experiment with the paper's own optimiser settings. It trains for several times as long.
defaults:
  - word_level

model:
  embedding_scale: 0.139 # the default for vectors of this size

trainer:
  max_epochs: 100
  patience: 2
  monitor: loss
  learning_rate: 0.0001
  anneal: false
  clip: null
