# @package _global_
dataset:
  _target_: secondguess.data.public.Imdb
  name: imdb
  certify: 0.0 # the share of dev to set aside for the guarantee
  out_of_scope: null # a file of texts that belong to no class
  unseen_classes: 0.0 # the share of the classes to hold out, as out-of-scope texts
  shots: null # train on this many rows of each class
  label_noise: 0.0 # the share of the training rows that get a wrong label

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
