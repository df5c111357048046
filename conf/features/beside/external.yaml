# An audited model replaces the lexical one, which becomes a second opinion.
defaults:
  - /features/opinion/lexical@_global_
