defaults:
  - posterior

gradient:
  _target_: secondguess.confidence.features.Gradients
