# @package _global_
dataset:
  _target_: secondguess.data.public.Hwu64
  name: hwu64
  certify: 0.0 # the share of dev to set aside for the guarantee
