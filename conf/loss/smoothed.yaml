_target_: secondguess.classifiers.losses.Smoothed
smoothing: 0.1 # the share of the target that is spread evenly over the classes
