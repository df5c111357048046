defaults:
  - default

routing:
  _target_: secondguess.evaluation.callbacks.Routing
  partner: ??? # the folder of a finished classifier run
