# @package _global_
# A shorthand: the features that need only class scores, with an 8-bit encoder and a quicker lexical classifier.
defaults:
  - agreement@features
  - override /opinions: quick

tuned:
  hard_negatives: 8
