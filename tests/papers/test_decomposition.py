import numpy as np
import pandas as pd
import pytest
import torch
import toy

import secondguess
from secondguess.classifiers.variance import RunningMeans
from secondguess.papers.decomposition import FILE, KINDS, disagreement, traces
from secondguess.papers.decomposition_tables import Trial

CALLBACK = "+callbacks.decomposition._target_=secondguess.papers.decomposition.Decomposition"


def test_members_are_split_as_passes_are():
    scores = torch.randn(4, 6, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    running = RunningMeans()
    for member in scores:
        running.add(member)
    found = traces(scores.softmax(2).numpy())
    for kind in KINDS:
        assert found[kind].tolist() == pytest.approx(getattr(running.result(), kind).sum(1).tolist())


def test_disagreement_by_hand():
    assert [disagreement(tuple(votes)) for votes in ("aaaa", "aabb", "aaab")] == [0, 0.5, 0.375]


@pytest.mark.parametrize(
    ("expected", "other", "alone", "verdict"),
    [
        (1, 0, True, "holds"),
        (1, 0.5, True, "in part"),
        (1, 0.5, False, "holds"),
        (1, 1, True, "unclear"),
        (0.5, 1, False, "fails"),
        (0, -1, True, "fails"),
    ],
)
def test_a_trials_verdict(expected, other, alone, verdict):
    noise = np.random.default_rng(0).normal(size=(2, 400))
    noise -= noise.mean(1, keepdims=True)
    values = {"epistemic": expected + noise[0], "aleatoric": other + noise[1]}
    assert Trial("", "epistemic", lambda kind, at: values[kind][at].mean(), 400, alone=alone).judged()[-1] == verdict


def test_a_sweep_gives_the_four_tests(cli, no_report, tmp_path):
    rows = [(text, label, label, label if row % 3 else "other") for row, (text, label) in enumerate(toy.tickets(500))]
    file = toy.write_csv(tmp_path / "rated.csv", rows, ("text", "a", "b", "c"))
    outside = toy.write_csv(tmp_path / "outside.csv", [(f"zebra yak {word}",) for word in "abcdefghij"], ("text",))
    data = ["dataset.label=[a,b,c]", f"dataset.out_of_scope={outside}", "dataset.certify=0", "mc.max_texts=40"]
    recipe = [*toy.SMALL, "features=posterior", "scores=none", "fusion=false", "mc.passes=3", CALLBACK]
    grid = ["dataset.shots=5,40", "dataset.label_noise=0,0.3"]
    cli("run", "-m", file, *data, *recipe, *grid, f"hydra.sweep.dir={tmp_path / 'sweep'}")
    cli("tables", tmp_path / "sweep")
    table = pd.read_csv(tmp_path / "sweep/tables/decomposition.csv")
    assert table["test"].value_counts().to_dict() == {
        "out of scope": 8,
        "raters": 8,
        "noise": 4,
        "size, from 5 shots": 4,
    }

    small, large, noisy = (pd.read_parquet(tmp_path / f"sweep/{job}" / FILE) for job in (0, 2, 3))
    small, large, noisy = (rows.query("in_scope and source == 'ensemble'") for rows in (small, large, noisy))
    found = table[(table["source"] == "ensemble") & table["data"].str.contains("40 shots")].groupby("test").first()
    assert found["aleatoric value"]["noise"] == pytest.approx(noisy["aleatoric"].mean() / large["aleatoric"].mean() - 1)
    fall = 1 - large["epistemic"].mean() / small["epistemic"].mean()
    assert found["epistemic value"]["size, from 5 shots"] == pytest.approx(fall)

    # The passes' row for a text is what `explain` says of it.
    texts = pd.read_parquet(tmp_path / "sweep/2/predictions.parquet")["text"]
    first = texts[np.random.RandomState(0).permutation(len(texts))[0]]
    final = secondguess.load(tmp_path / "sweep/2").explain(first).final
    saved = pd.read_parquet(tmp_path / "sweep/2" / FILE).iloc[0]
    assert [saved[kind] for kind in KINDS] == pytest.approx([final[kind] for kind in KINDS], abs=1e-5)
