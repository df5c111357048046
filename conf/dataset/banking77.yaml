# @package _global_
dataset:
  _target_: secondguess.data.public.Banking77
  name: banking77
  certify: 0.0 # the share of dev to set aside for the guarantee
