defaults:
  - lstm

cell:
  _target_: secondguess.classifiers.recurrent.cells.Gru
