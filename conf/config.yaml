# Later entries override earlier ones: a dataset brings its training defaults, and an experiment has the last word.
defaults:
  - _self_
  - trainer: default
  - executor: local
  - logger: csv
  - callbacks: default
  - scores: standard # what the tables compare the confidence with
  - opinions: none # the second opinions
  - features: fused # the calibrator's inputs; some options are shorthands that choose opinions too
  - calibrator: logistic
  - model: lstm
  - dataset: rotten_tomatoes
  - experiment: null
  - optional limits: ${model} # what this model cannot do, whatever the experiment
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

tuned: {} # a dataset's defaults, which the model, trainer and calibrator look up. Override those keys, not these.

seed: 0

ensemble:
  size: 5

tokens:
  punctuation: true
  max_length: null # tokens that the RNN reads; null reads them all
  keep: first # or last
  min_count: 1
  max_words: 30000
  fold_apostrophes: true # read don´t as don't

embeddings:
  vectors: null # word2vec trains them on the training texts; anything else is a file's path

mc:
  passes: 50 # 0 turns MC dropout off, which leaves explanations with support alone
  pool: false # sample every member instead of the first
  decomposition: additive # or prefix; they differ for a BiLSTM only
  precision: float32 # or bfloat16
  max_texts: null # test texts behind the mc_dropout metrics; null takes them all

fusion: false # let the opinions take part in the prediction
fusion_fallback: true # and decide alone, where a small dev split does not show that the networks add to them

calibration:
  rows: null # fit the calibrator on a sample of this size
  folds: 0 # 2 or more add out-of-fold rows for the whole training split

refit: false # once calibrated, train the models again on train and dev together

novelty:
  signals: null # the names of those to add up; null takes every in-distribution score

guarantee:
  confidence: 0.95
  assume_random: false # certify even where the labelled rows look like no fair sample

shifts: [] # also score the test split under each: typos, dropped_words, and asr with dataset=snips

objective: aurc # the dev metric that a job returns to Hydra's sweepers; SCORE.METRIC for another score than the confidence

study: null # the word-level paper's analyses: see experiment=word_level

hydra:
  output_subdir: null
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}
  job:
    name: secondguess
    chdir: false
