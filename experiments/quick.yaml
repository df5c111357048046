# The lexical model and a frozen encoder, fused. It trains no network, and downloads 90 MB.
defaults:
  - override /model: lexical
  - override /features: quick

fusion: true
