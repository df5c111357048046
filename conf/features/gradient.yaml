defaults:
  - posterior

gradient:
  _target_: secondguess.features.gradient.Gradients
