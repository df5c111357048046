# @package _global_
defaults:
  - /parts/encoder@model
  - override /features: agreement

mc:
  passes: 0
