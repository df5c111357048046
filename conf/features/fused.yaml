# @package _global_
defaults:
  - lexical

fusion: true
