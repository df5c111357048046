# Add your own with +scores.NAME._target_=CLASS, or drop one with ~scores.NAME.
entropy:
  _target_: secondguess.confidence.scores.Entropy
margin:
  _target_: secondguess.confidence.scores.Margin
mutual_information:
  _target_: secondguess.confidence.scores.MutualInformation
energy:
  _target_: secondguess.confidence.scores.Energy
mahalanobis:
  _target_: secondguess.confidence.scores.Mahalanobis
neighbours:
  _target_: secondguess.confidence.scores.Neighbours
huq:
  _target_: secondguess.confidence.huq.Huq
