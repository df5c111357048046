defaults:
  - /parts/lexical@lexical
