_target_: secondguess.confidence.calibrators.logistic.Logistic
c: ${oc.select:tuned.c,0.003} # smaller values lean more on the probability alone
loosen_after: ${oc.select:tuned.loosen_after,null} # errors, beyond which c grows in step with them
