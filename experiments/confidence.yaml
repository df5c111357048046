# The confidence paper's recipe: 13 features, boosted trees and the ensemble's own predictions.
defaults:
  - override /dataset: clinc150
  - override /features: paper
  - override /calibrator: gbdt
