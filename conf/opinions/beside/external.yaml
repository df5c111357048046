# An audited model replaces the lexical one, which becomes a second opinion.
defaults:
  - /parts/lexical@lexical
