_target_: secondguess.confidence.calibrators.softmax.Softmax
