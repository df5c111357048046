# The LSTMs and both second opinions, fused into the prediction. It needs the extra `encoder`.
defaults:
  - override /features: encoder

fusion: true
