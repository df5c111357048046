# @package _global_
defaults:
  - paper@features
  - opinion/lexical@_global_
