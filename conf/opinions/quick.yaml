# An 8-bit encoder, to go beside the lexical model.
defaults:
  - optional beside@_here_: ${model}
  - /parts/encoder@encoder
  - _self_

encoder:
  int8: true
