# The most accurate recipe on dev: a fine-tuned transformer, fused with the lexical opinion and two frozen encoders.
# It needs the extra `encoder`, and downloads 530 MB.
defaults:
  - override /model: transformer
  - override /features: encoders

fusion: true
refit: true

trainer:
  precision: auto

novelty:
  # The first is the transformer's own.
  signals: [similarity, mpnet_similarity, mpnet_relative_closeness]

tuned:
  opinion_signals: [mpnet_similarity, mpnet_relative_closeness] # an audit's, which has no transformer
