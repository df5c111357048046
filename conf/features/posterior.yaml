posterior:
  _target_: secondguess.confidence.features.Posterior
