_target_: secondguess.confidence.calibrators.logistic.Logistic
c: ${oc.select:tuned.c,0.003} # smaller values lean more on the probability alone
