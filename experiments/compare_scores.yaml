# Every score on the same predictions, for the three intent sets. `secondguess tables` then writes them as scores.md.
# It is the confidence paper's recipe, so its members are those of experiment=confidence_tables.
defaults:
  - confidence

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: clinc150,banking77,hwu64
