defaults:
  - ensemble

gradient:
  _target_: secondguess.classifiers.recurrent.gradients.Gradients
