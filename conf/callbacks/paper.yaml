metrics:
  _target_: secondguess.evaluation.callbacks.Metrics
  names: [pearson, pas, soft_f1]
reliability:
  _target_: secondguess.evaluation.callbacks.Reliability
  bins: 10
  equal_mass: false
