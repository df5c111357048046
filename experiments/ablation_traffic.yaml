# Does the paper's gain appear when texts repeat, as they do in live traffic? dataset= chooses the intent set.
defaults:
  - confidence

dataset:
  _target_: secondguess.papers.traffic.Traffic
  # distinct          the set's own splits
  # shared            dev and test are drawn from one pool, that of the set's dev and test texts
  # disjoint          dev is drawn from the set's dev texts, and test from its test texts
  # training          one pool of all texts; the training texts are those that this traffic would bring first
  # long_tail         classes fall from full to a twentieth in every split; disjoint pools, and no favourite texts
  # long_tail_shared  the same classes, with the repeats of `shared`
  condition: shared
  dev_rows: 24000 # the paper's sizes
  test_rows: 27000
  offset: 10 # a text is drawn with weight 1 / (rank + offset), and the ranks are random
  seed: 0 # of the traffic, which stays the same when the members' seed changes

callbacks:
  rivals:
    _target_: secondguess.papers.traffic.Rivals

mc:
  passes: 0

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset.condition: distinct,shared,disjoint,training,long_tail,long_tail_shared
      seed: 0,1,2
