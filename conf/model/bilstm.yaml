defaults:
  - lstm

bidirectional: true
