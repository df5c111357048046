_target_: secondguess.classifiers.heads.Linear
