# @package _global_
defaults:
  - /dataset/clinc150
  - _self_

dataset:
  shots: 40
