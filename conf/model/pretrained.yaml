# @package _global_
# A Hugging Face sequence classifier as it is: see `secondguess audit`. It needs the extra `encoder`.
defaults:
  - override /features: paper

model:
  _target_: secondguess.classifiers.transformer.published.Pretrained
  name: ??? # on the hub, or a folder; a list is an ensemble
  revision: null # a branch, tag or commit on the hub; null takes the latest
  max_length: null # subwords that it reads; null reads as many as it can
  pair: null # read two texts, with the model's own separator; null, if dataset.text names two columns
  passes: 5 # of dropout, for every text, that stand in for the members of an ensemble if there is one model
  rename: ${oc.select:dataset.rename,null}

calibration:
  folds: 5

mc:
  passes: 20
  decomposition: prefix
  max_texts: 200
