posterior:
  _target_: secondguess.features.posterior.Posterior
