import numpy as np

from secondguess.guarantee.checks import errors_stop_dead, late_rows_worse
from secondguess.guarantee.drift import kolmogorov_smirnov


def test_the_checks_keep_their_false_alarms_and_find_what_they_look_for():
    random, found = np.random.default_rng(0), []
    for _ in range(300):
        confidence, times = random.beta(3, 0.35, 1000), np.arange(1000)
        loss = random.random(1000) > confidence
        changed = loss | ((times >= 800) & (random.random(1000) < 0.2))
        found.append(
            [
                *(errors_stop_dead(confidence, one)[0] for one in (loss, loss & (confidence < 0.8))),
                *(late_rows_worse(times, one) for one in (loss, changed)),
                *(kolmogorov_smirnov(one, confidence[500:]) for one in (confidence[:500], confidence[:500] ** 3)),
            ]
        )
    alarms = np.mean(np.less(found, 0.01), axis=0)
    assert alarms[::2].max() <= 0.02
    assert alarms[1::2].min() > 0.9
