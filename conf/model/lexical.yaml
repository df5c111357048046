# @package _global_
defaults:
  - override /features: agreement

model:
  _target_: secondguess.classifiers.lexical.Lexical
  c: 0.5
  max_terms: 50000
  fold_apostrophes: ${tokens.fold_apostrophes}

mc:
  passes: 0
