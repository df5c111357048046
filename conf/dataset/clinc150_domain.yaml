# @package _global_
dataset:
  _target_: secondguess.data.public.Clinc150
  name: clinc150_domain
  certify: 0.0 # the share of dev to set aside for the guarantee
  domains: true

tuned:
  max_epochs: 6
