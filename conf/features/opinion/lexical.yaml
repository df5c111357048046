features:
  agreement:
    _target_: secondguess.features.agreement.Agreement

opinions:
  lexical:
    _target_: secondguess.classifiers.lexical.Lexical
    c: 0.5
    max_terms: 50000
