_target_: secondguess.calibrators.gbdt.BoostedTrees
trees: 100
depth: 3
learning_rate: 0.1
