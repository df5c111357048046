# The lexical classifier, as the model or as a second opinion.
_target_: secondguess.classifiers.lexical.Lexical
c: 0.5
max_terms: 50000
hard_negatives: ${oc.select:tuned.hard_negatives,null} # fit a class on this many similar rows of other classes for each of its own; null takes all
fold_apostrophes: ${tokens.fold_apostrophes}
