# @package _global_
defaults:
  - override /features: paper

model:
  _target_: secondguess.rewriting.rewriter.Rewriter
  embedding_size: 128
  embedding_scale: 0.3
  hidden_size: 128
  word_dropout: 0.05
  dropout: 0.2
  beam_size: 1 # 1 is greedy

tokens:
  min_count: 5 # Rare words stay out of the vocabulary, so that the model learns to copy.
  max_words: 10000

trainer:
  max_epochs: 6
  learning_rate: 0.004
  weight_decay: 0.0

mc:
  passes: 0
