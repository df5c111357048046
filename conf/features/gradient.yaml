defaults:
  - posterior

gradient:
  _target_: secondguess.classifiers.recurrent.gradients.Gradients
