_target_: secondguess.classifiers.losses.Focal
gamma: 2.0 # the power of 1 - p that weighs an example; 0 is cross entropy
