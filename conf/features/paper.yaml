defaults:
  - ensemble

gradient:
  _target_: secondguess.features.gradient.Gradients
