# It needs nothing but class scores, so it suits any classifier.
defaults:
  - posterior

agreement:
  _target_: secondguess.confidence.features.Agreement
