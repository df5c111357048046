# The word-level paper's model and analyses. It needs the extra `word2vec`, or a file in embeddings.vectors.
defaults:
  - override /dataset: imdb
  - override /features: posterior
  - override /calibrator: softmax

ensemble:
  size: 1

embeddings:
  vectors: word2vec

model:
  embedding_size: 300
  embedding_scale: 0.167 # chosen on dev, by scripts/bench_vectors.py
  dropout: 0.5
  input_dropout: 0.2
  recurrent_dropout: 0.2

trainer:
  max_epochs: 2 # At 20 times the paper's learning rate, to suit a CPU: see word_level_paper.

study:
  _target_: secondguess.papers.study.Study
  positive: positive # the class that relevance is for
  mask_seeds: 5 # Texts are dealt among them, so that no claim rests on one set of masks.
  corpus_texts: 12500
  corpus_max_words: null
  pairs: 500 # of each kind: opposite and same sentiment
  pair_max_words: 80
  sample_texts: 100 # for the deletion tests and the ablation over passes
  sample_max_words: 50
