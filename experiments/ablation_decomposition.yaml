# Is aleatoric uncertainty the data's ambiguity, and epistemic the model's ignorance? It needs the extra `encoder`.
defaults:
  - override /features: posterior
  - override /calibrator: softmax
  - override /scores: none

ensemble:
  size: 3

trainer:
  precision: auto
  batch_size: null # An epoch has 150 steps at either size, so that fewer rows do not also mean less training.
  largest_batch: 64

mc:
  passes: 20
  max_texts: 1000

callbacks:
  decomposition:
    _target_: secondguess.papers.decomposition.Decomposition

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: lstm,transformer
      dataset: decomposition/small,decomposition/large,decomposition/noisy,stance_raters
