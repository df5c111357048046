_target_: secondguess.classifiers.heads.Cosine
scale: ${oc.select:model.scale,20.0} # a class's score is this times a cosine
