# @package _global_
defaults:
  - /parts/lexical@model
  - override /features: agreement

mc:
  passes: 0
