_target_: secondguess.classifiers.heads.Cosine
scale: 20.0 # a class's score is this times a cosine
