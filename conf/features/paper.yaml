defaults:
  - ensemble

gradient:
  _target_: secondguess.confidence.features.Gradients
