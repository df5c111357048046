"""What secondguess-lite uses in place of SciPy, against SciPy."""

import numpy as np
import pytest
import scipy.special

from secondguess.guarantee import special

RANDOM = np.random.default_rng(0)
ROWS = np.concatenate([np.arange(1.0, 60), 10 ** RANDOM.uniform(0, 5.5, 200)])
ERRORS = np.floor(ROWS * RANDOM.random(len(ROWS)) ** 4 * 4) / 4  # Many are 0, and not all are whole.


def test_the_beta_cdf():
    for x in (0, 1e-6, 0.05, (ERRORS + 1) / (ROWS + 2), 0.9, 1):
        expected = scipy.special.betainc(ERRORS + 1, ROWS - ERRORS, x)
        assert special.betainc(ERRORS + 1, ROWS - ERRORS, x) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("assurance", [0.01, 0.5, 0.95, 0.99999])
def test_its_quantiles(assurance):
    expected = scipy.special.betaincinv(ERRORS + 1, ROWS - ERRORS, assurance)
    assert special.betaincinv(ERRORS + 1, ROWS - ERRORS, assurance) == pytest.approx(expected, abs=1e-9)
    assert special.betaincinv(1, 59, assurance) == pytest.approx(1 - (1 - assurance) ** (1 / 59), abs=1e-10)


@pytest.mark.parametrize("rate", [0.001, 0.05, 0.6])
def test_the_errors_that_a_rate_allows(rate):
    rows = ROWS[(1 - rate) ** ROWS < 0.05]
    assert special.bdtrik(0.05, rows, rate) == pytest.approx(scipy.special.bdtrik(0.05, rows, rate), abs=1e-5)
