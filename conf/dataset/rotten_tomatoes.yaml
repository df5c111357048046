# @package _global_
defaults:
  - /parts/labelled_set@dataset
  - _self_

dataset:
  _target_: secondguess.data.public.RottenTomatoes
  name: rotten_tomatoes

tuned:
  hidden_size: 64 # as accurate on dev as 128, over four seeds, and quicker
  dropout: 0.5
  embedding_scale: 0.1
  max_epochs: 3
  learning_rate: 0.003
