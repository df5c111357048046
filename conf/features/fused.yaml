# @package _global_
# The default, a shorthand: the lexical opinion, fused into the prediction. On dev the gradients added nothing to it.
defaults:
  - ensemble@features
  - agreement@features
  - override /opinions: lexical

fusion: true
