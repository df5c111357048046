# @package _global_
# The default: the lexical opinion, fused into the prediction. On dev the gradient features added nothing to it.
defaults:
  - ensemble@features
  - opinion/lexical@_global_

fusion: true
