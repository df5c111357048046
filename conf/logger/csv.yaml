_target_: secondguess.experiment.tracking.Csv
