# @package _global_
defaults:
  - /parts/labelled_set@dataset
  - _self_

dataset:
  _target_: secondguess.data.public.Imdb
  name: imdb

tokens:
  punctuation: false
  max_length: 500
  keep: last

tuned:
  memory_bias: 2.0
  word_dropout: 0.0
  dropout: 0.5
  output_dropout: 0.0
  max_epochs: 4
  learning_rate: 0.002
  weight_decay: 0.0

trainer:
  patience: 2
  batch_size: 50

mc:
  max_texts: 1000
