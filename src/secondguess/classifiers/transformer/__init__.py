"""A pretrained transformer encoder, fine-tuned as a classifier."""
