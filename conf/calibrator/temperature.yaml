_target_: secondguess.calibrators.temperature.Temperature
