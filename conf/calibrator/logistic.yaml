_target_: secondguess.confidence.calibrators.logistic.Logistic
c: 0.003 # smaller values lean more on the probability alone
