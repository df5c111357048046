_target_: secondguess.classifiers.losses.CrossEntropy
