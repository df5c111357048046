#!/usr/bin/env python
"""What you would write instead: MiniLM under a logistic head, with no tuning. Its arguments: TRAIN TEST ANSWERS."""

import sys

import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

train, test = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in sys.argv[1:3])
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
head = LogisticRegression(C=30, max_iter=1000).fit(model.encode(train["text"].tolist()), train["label"])
shares = head.predict_proba(model.encode(test["text"].tolist()))
test.assign(confidence=shares.max(1), correct=head.classes_[shares.argmax(1)] == test["label"]).to_csv(sys.argv[3])
