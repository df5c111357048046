defaults:
  - posterior

ensemble:
  _target_: secondguess.features.ensemble.Disagreement
