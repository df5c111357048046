"""The promise through `run` and `predict`, on a log in which hard texts repeat more often than easy ones."""

import random

import pandas as pd
import pytest
import toy
from scipy.stats import binomtest

import secondguess
from secondguess.store.runs import Run

DRAWS, RATE = 10, 0.1


def log(count, seed):
    """A hard text mixes two topics, and comes eight times. 7.5% of the texts are wrong, but 29% of the rows."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        topic, other = draw.sample(list(toy.TOPICS), 2)
        words = [draw.choice(toy.TOPICS[topic].split()), *draw.sample(toy.FILLER.split(), 5)]
        if hard := draw.random() < 0.15:
            words.append(draw.choice(toy.TOPICS[other].split()))
        rows += [(" ".join(draw.sample(words, len(words))), topic)] * (8 if hard else 1)
    return rows


@pytest.mark.filterwarnings("ignore:An error rate")
def test_the_promise_holds_through_run_and_predict(train, tmp_path):
    new, broken, accepted = pd.DataFrame(log(4000, -1), columns=["text", "label"]), 0, []
    once = new.drop_duplicates()
    for draw in range(DRAWS):
        file = toy.write_csv(tmp_path / f"{draw}.csv", log(1500, draw))
        model = secondguess.load(train("model=lexical", file=file, small=False))
        found = once.join(model.predict_frame(once["text"], max_error=RATE).drop(columns="text"))
        kept = new.merge(found[found["decision"] == "accept"])
        broken += (kept["prediction"] != kept["label"]).sum() > RATE * len(kept)
        accepted.append(len(kept) / len(new))
    assert binomtest(int(broken), DRAWS, 0.05, alternative="greater").pvalue > 0.01
    assert max(accepted) > 0.2


def test_a_test_file_that_contradicts_a_rate_is_named_first(cli, tickets, tmp_path):
    rows = [(text, "login" if n % 3 else label) for n, (text, label) in enumerate(toy.tickets(300, seed=2))]
    test = toy.write_csv(tmp_path / "test.csv", rows + [(f"my invoice {n}", "login") for n in range(90)])
    shown = cli("run", tickets, "model=lexical", f"dataset.test={test}", f"hydra.run.dir={tmp_path / 'run'}").out
    assert shown.startswith("The test rows contradict")
    assert 'template, "my invoice 0", makes 90 of the 390 test rows' in shown
    page = (tmp_path / "run/report.html").read_text()
    assert page.index("The test rows contradict") < page.index("It is right on")
    mistake = Run.open(tmp_path / "run").predictions.query("not correct").nlargest(1, "confidence").iloc[0]
    assert test.read_text().splitlines()[mistake["line"] - 1].startswith(mistake["text"])
    assert f"Line {mistake['line']}:" in page
