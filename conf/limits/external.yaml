# @package _global_
# Any recipe serves an audit, less what changes the answers or needs networks of our own.
features:
  ensemble: null
  gradient: null

fusion: false
refit: false

mc:
  passes: 0

novelty:
  signals: ${oc.select:tuned.opinion_signals,null}
