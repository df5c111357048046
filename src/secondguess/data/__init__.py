"""Datasets, users' files, tokens, vocabularies and word vectors."""
