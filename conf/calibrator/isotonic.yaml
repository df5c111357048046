_target_: secondguess.confidence.calibrators.isotonic.Isotonic
