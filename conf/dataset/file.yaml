# @package _global_
# `secondguess run FILE` selects this, and sets the path.
dataset:
  _target_: secondguess.data.user.UserFiles
  name: file
  path: ???
  dev: null # separate files; what is not given is split off
  test: null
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
  test_share: 0.15
  dev_share: 0.25 # of what is left
  certify: 0.5 # the share of dev to set aside for the guarantee
  out_of_scope: null # a file of texts that belong to no class
  unseen_classes: 0.0 # the share of the classes to hold out, as out-of-scope texts
  shots: null # train on this many rows of each class
  label_noise: 0.0 # the share of the training rows that get a wrong label
  keep_repeats: false # whether a separate dev or test file keeps the texts that are fitted on
  stable_splits: true # a row keeps its split when others come and go; false spreads each class evenly
  fold_digits: true # texts that differ only in their numbers stay in one split

tokens:
  max_length: 400

trainer:
  batch_size: null

mc:
  max_texts: 1000
