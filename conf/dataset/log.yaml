# @package _global_
# `secondguess audit FILE` selects this, and sets the path.
defaults:
  - override /model: external

dataset:
  _target_: secondguess.data.logs.Log
  name: file
  path: ???
  test: null # a separate log to test on; null holds rows out
  train: null # more labelled texts, for the second opinions alone
  text: null # column names; null looks for obvious ones, and [subject,body] joins several
  label: null # [a,b,c], or a path with *, takes the majority of several raters
  one_hot: null # in place of a label, a column for each class: [a,b,c]
  combine_labels: false # whether several labels for one text are a class of their own
  group: null # a column whose rows stay in one split, or `similar` for near copies; null looks for either, and '' for none
  time: null # a column of dates: fit on the earliest rows, and certify and test on the latest; '' ignores all dates
  join: null # a second file with more columns
  join_on: null # its key, such as id, or [id,custom_id] where the two files name it differently
  where: null # read only the rows with these values, such as {answer:accept}
  rename: null # other names for classes, such as {0:impolite,1:polite}
  encoding: null # of a file that is not UTF-8, such as cp1252
  separator: null # between the cells; null tries comma, semicolon, tab and bar
  prediction: null # [a,b,c] for several models, the audited one first
  confidence: null
  scores: null # a prefix: a column for each class is named by it and the label; `prediction.` reads an object of scores
  scale: null # shares, percent, log, logits, or words from low to high; null goes by the values
  positive: null # of two classes, the one whose probability the confidence is
  check_scores: true # whether scores in another order than their names, or a confidence that is higher on errors, are refused
  extract: false # whether an answer that names exactly one class, in a sentence or in JSON, is that class
  test_share: 0.3333 # held out, to test and to certify
  certify: 0.5 # 0 certifies nothing
  keep_repeats: false # whether a separate dev or test file keeps the texts that are fitted on
  stable_splits: true # a row keeps its split when others come and go; false spreads each class evenly
  fold_digits: true # texts that differ only in their numbers stay in one split

tuned:
  c: 0.02
  loosen_after: 20
