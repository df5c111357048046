features:
  agreement:
    _target_: secondguess.confidence.features.Agreement

opinions:
  lexical:
    _target_: secondguess.classifiers.lexical.Lexical
    c: 0.5
    max_terms: 50000
    hard_negatives: ${oc.select:tuned.hard_negatives,null}
    fold_apostrophes: ${tokens.fold_apostrophes}
