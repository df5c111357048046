# @package _global_
defaults:
  - /dataset/clinc150
  - _self_

dataset:
  shots: 40
  label_noise: 0.2
