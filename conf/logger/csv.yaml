_target_: secondguess.tracking.Csv
