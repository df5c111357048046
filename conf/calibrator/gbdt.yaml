_target_: secondguess.confidence.calibrators.gbdt.BoostedTrees
trees: 100
depth: 3
learning_rate: 0.1
