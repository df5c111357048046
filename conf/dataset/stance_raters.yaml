# @package _global_
defaults:
  - /parts/labelled_set@dataset
  - _self_

dataset:
  _target_: secondguess.data.public.StanceRaters
  name: stance_raters
