defaults:
  - posterior

ensemble:
  _target_: secondguess.confidence.features.Disagreement
