defaults:
  - lstm

cell:
  _target_: secondguess.models.cells.Gru
