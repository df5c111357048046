# @package _global_
defaults:
  - override /model: pointer_generator

dataset:
  _target_: secondguess.data.public.DisflQa
  name: disfl_qa
  certify: 0.0 # the share of dev to set aside for the guarantee

tokens:
  min_count: 20

trainer:
  batch_size: 32
