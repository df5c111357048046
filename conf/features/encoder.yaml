# @package _global_
# A shorthand: every feature, with the lexical opinion and an encoder.
defaults:
  - paper@features
  - agreement@features
  - override /opinions: encoder
