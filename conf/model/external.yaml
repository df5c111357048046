# @package _global_
# Someone else's model, known by its answers: see `secondguess audit`.
model:
  _target_: secondguess.classifiers.external.External

calibration:
  folds: 5

mc:
  passes: 0
