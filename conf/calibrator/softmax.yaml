_target_: secondguess.calibrators.softmax.Softmax
