# @package _global_
defaults:
  - override /model: pointer_generator

dataset:
  _target_: secondguess.data.public.SnipsAsr
  name: snips_asr
  certify: 0.0 # the share of dev to set aside for the guarantee

model:
  word_dropout: 0.0 # The recogniser has dropped enough words.
