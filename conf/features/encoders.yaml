# @package _global_
# A shorthand: the features that need only class scores, with the lexical opinion and two encoders.
defaults:
  - agreement@features
  - override /opinions: encoders
