# @package _global_
dataset:
  _target_: secondguess.data.public.Clinc150
  name: clinc150
  certify: 0.0 # the share of dev to set aside for the guarantee
