defaults:
  - default

routing:
  _target_: secondguess.papers.routing_callback.Routing
  partner: ??? # the folder of a finished classifier run
