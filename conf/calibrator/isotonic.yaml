_target_: secondguess.calibrators.isotonic.Isotonic
