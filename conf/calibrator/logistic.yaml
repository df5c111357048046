_target_: secondguess.calibrators.logistic.Logistic
c: 0.03 # smaller values lean more on the probability alone
