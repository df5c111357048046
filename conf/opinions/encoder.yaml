defaults:
  - lexical
  - /parts/encoder@encoder
