# @package _global_
# It needs the extra `encoder`. For the confidence paper's features, add features=paper ensemble.size=2 or more.
defaults:
  - /head: cosine
  - /loss: cross_entropy
  - override /features: agreement

model:
  _target_: secondguess.classifiers.transformer.ensemble.TransformerEnsemble
  name: sentence-transformers/all-MiniLM-L6-v2 # any text encoder on the Hugging Face hub, or a folder
  revision: null # a branch, tag or commit on the hub; null takes the latest
  max_length: 128 # subwords that it reads, from the end that tokens.keep names
  pair: null # read two texts, with the model's own separator; null, if dataset.text names two columns
  dropout: 0.1
  head: ${head}
  loss: ${loss}
  head_learning_rate: 0.001

ensemble:
  size: 1

trainer:
  max_epochs: 3
  patience: null
  batch_size: 32
  largest_batch: 32
  learning_rate: 0.00012 # for MiniLM; an encoder of BERT's size usually wants 0.00003
  warmup: 0.1
  weight_decay: 0.01

mc:
  passes: 20
  decomposition: prefix # the only one that a transformer has
  max_texts: 1000
