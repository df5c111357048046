"""Scored rows without a model, for the tests of the guarantee."""

import runpy
from pathlib import Path

import numpy as np

from secondguess.confidence.scored import Scored
from secondguess.data.copies import text_hashes
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut

FILES = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "simulated_files.py"))
TEXTS = FILES["TEXTS"]
NOTHING = Scored.of([])
ONE_THRESHOLD = Forecast([0.5], [0.01])


def scored(texts, confidence, correct=None, **others):
    return Scored.of(text_hashes(texts), confidence=confidence, correct=correct, **others)


def rows(count, errors=0, start=0):
    return scored(TEXTS[start : start + count], 0.9, np.arange(count) >= errors)


def copies(text, count, errors=0, confidence=0.9):
    return scored([text] * count, confidence, np.arange(count) >= errors)


def certify(sample, repeats=NOTHING, forecast=ONE_THRESHOLD, unseen=True, fitted=None):
    return Certificate(HeldOut.gather(sample, repeats, 3000, fitted, unseen), forecast, 0.95)
