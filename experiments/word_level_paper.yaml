# The word-level experiment with the paper's own optimiser settings. It trains for about ten times as long.
defaults:
  - word_level

trainer:
  max_epochs: 100
  patience: 2
  monitor: loss
  learning_rate: 0.0001
  anneal: false
  clip: null
