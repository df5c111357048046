# Does the paper's gain appear once the calibrator sees as many errors as the paper's did?
defaults:
  - confidence
  - override /dataset: hwu64

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      calibration.folds: 0,5
      calibrator: gbdt,logistic
