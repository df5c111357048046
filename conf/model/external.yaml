# @package _global_
# Someone else's model, known by its answers: see `secondguess audit`.
model:
  _target_: secondguess.classifiers.external.External
  rename: ${oc.select:dataset.rename,null}
  extract: ${oc.select:dataset.extract,false}
  scale: ${oc.select:dataset.scale,null}

calibration:
  folds: 5

mc:
  passes: 0
