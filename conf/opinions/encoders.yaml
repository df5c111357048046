defaults:
  - encoder
  - /parts/encoder@mpnet
  - _self_

mpnet:
  model: sentence-transformers/all-mpnet-base-v2
