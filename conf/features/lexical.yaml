# @package _global_
# A shorthand: every feature, with the lexical opinion.
defaults:
  - paper@features
  - agreement@features
  - override /opinions: lexical
