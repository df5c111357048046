import random

import numpy as np
import pandas as pd
import pytest
import toy
from sklearn.metrics import brier_score_loss, roc_auc_score

import secondguess
from secondguess.classifiers.lexical import Lexical
from secondguess.classifiers.moments import NAMES
from secondguess.classifiers.recurrent.ensemble import RecurrentEnsemble
from secondguess.store.runs import Run

pytestmark = pytest.mark.usefixtures("no_report")
PAPER = ("features=paper", "calibrator=gbdt")


def test_a_run_learns_and_its_metrics_follow_from_its_predictions(run):
    metrics, rows = Run.open(run).metrics, Run.open(run).predictions
    assert rows["correct"].tolist() == (rows["label"] == rows["prediction"]).tolist()
    assert metrics["accuracy"] == rows["correct"].mean() > 0.8
    for score, column in (("calibrated", "confidence"), ("baseline", "baseline")):
        assert metrics["confidence"][score]["auroc"] == pytest.approx(roc_auc_score(rows["correct"], rows[column]))
        assert metrics["confidence"][score]["brier"] == pytest.approx(brier_score_loss(rows["correct"], rows[column]))
    for rival in ("first_member", "mc_dropout", "ensemble"):
        assert metrics["confidence"][rival]["accuracy"] == (rows[f"{rival}_prediction"] == rows["label"]).mean()
    assert metrics["confidence"]["calibrated"]["auroc"] > 0.8
    assert len(pd.read_csv(run / "logs/curves.csv")) == 2 * 3


def test_the_papers_recipe_has_its_13_features(train):
    finished = Run.open(train(*PAPER))
    assert list(finished.metrics["importance"]) == ["posterior", "mean_kl", "var_kl", *NAMES]
    assert finished.predictions["posterior"].equals(finished.predictions["baseline"])


def test_rerun_reports_changed_data(cli, train, tmp_path):
    file = toy.write_csv(tmp_path / "it's ${x} (é).csv", toy.tickets(200))
    folder = train("mc.passes=0", file=file)
    toy.write_csv(file, toy.tickets(200, seed=1))
    assert "checksums.train" in cli("rerun", folder, fails=True).out
    assert "on other data" in cli("run", file, *toy.SMALL, "mc.passes=0", f"hydra.run.dir={folder}", fails=True).err


def test_members_are_reused(cli, run, tickets, tmp_path):
    softmax = cli("run", tickets, *toy.SMALL, "calibrator=softmax", f"hydra.run.dir={tmp_path / 'a'}")
    assert "2 in the cache, 0 to train" in softmax.err
    assert "Scoring" not in softmax.err
    rows = Run.open(tmp_path / "a").predictions
    assert rows["confidence"].equals(rows["baseline"])
    larger = cli("run", tickets, *toy.SMALL, "ensemble.size=3", "mc.passes=0", f"hydra.run.dir={tmp_path / 'b'}")
    assert "2 in the cache, 1 to train" in larger.err


def test_nothing_is_overwritten(cli, run, tickets, tmp_path):
    before = (run / "manifest.json").read_bytes()
    assert "left as it is" in cli("run", tickets, *toy.SMALL, f"hydra.run.dir={run}").err
    assert "another config" in cli("run", tickets, *toy.SMALL, "seed=5", f"hydra.run.dir={run}", fails=True).err
    assert (run / "manifest.json").read_bytes() == before
    (tmp_path / "model").write_text("mine")
    assert "holds other files" in cli("run", tickets, f"hydra.run.dir={tmp_path}", fails=True).err
    assert (tmp_path / "model").read_text() == "mine"


def test_a_rewriter_copies_unknown_words(rewriter_run):
    finished, model = Run.open(rewriter_run), secondguess.load(rewriter_run)
    assert finished.metrics["exact_match"] == finished.metrics["accuracy"] > 0.7
    assert set(finished.metrics["confidence"]) == {"calibrated", "baseline", "first_member", "length_normalised"}
    assert {"p_gen_mean", "mean_kl_max", "max_prob_min", "emb_grad_var"} < set(finished.predictions)
    found = model.predict(["call Zoë no Åsa now", ""])
    assert (found[0].prediction, found[0].novelty) == ("call Åsa now", None)
    assert np.isfinite(found[1].confidence)
    with pytest.raises(secondguess.SecondguessError, match="rewriter"):
        model.explain("call me")


def test_seed_0_repeats_without_the_cache_and_seed_1_differs(cli, train, few_tickets, tmp_path):
    first = train(*PAPER, file=few_tickets)
    outcome = cli("rerun", first, "--output", tmp_path / "again")
    assert "0 in the cache, 2 to train" in outcome.err
    assert "Metrics: identical" in outcome.out
    assert (tmp_path / "again/metrics.json").read_bytes() == (first / "metrics.json").read_bytes()
    other = Run.open(train(*PAPER, "seed=1", file=few_tickets))
    assert other.predictions["text"].equals(Run.open(first).predictions["text"])
    assert not set(other.manifest["seeds"]["members"]) & set(Run.open(first).manifest["seeds"]["members"])
    assert not other.predictions["baseline"].equals(Run.open(first).predictions["baseline"])


def test_with_shuffled_labels_accuracy_falls_to_chance(train, tmp_path):
    """Each text has a word of its own, by which a part that had seen it would know its label."""
    texts, labels = zip(*toy.tickets(900), strict=True)
    rows = zip((f"{text} n{n}" for n, text in enumerate(texts)), random.Random(0).sample(labels, 900), strict=True)
    metrics = Run.open(train("dataset.test_share=0.4", file=toy.write_csv(tmp_path / "a.csv", rows))).metrics
    scores = [*metrics["confidence"].values(), *metrics["alone"].values()]
    assert [one["accuracy"] for one in scores] == pytest.approx([1 / 3] * len(scores), abs=0.075)  # 3 deviations
    assert [one["auroc"] for one in scores] == pytest.approx([0.5] * len(scores), abs=0.1)
    assert metrics["dev_accuracy"] < 0.55


def test_no_cross_fitted_row_was_seen_by_its_own_model(train, empty_cache, tmp_path, monkeypatch):
    """A text's own word is in a part's vocabulary only if the part was trained on that text."""
    rows = [(f"{text} n{n}", label) for n, (text, label) in enumerate(toy.tickets(200))]
    known = {Lexical: lambda part: part._terms[0], RecurrentEnsemble: lambda part: part.vocabulary.index}
    seen = {kind: {} for kind in known}
    for kind in known:

        def watched(part, texts, kind=kind, classify=kind.classify):
            for text in texts:
                seen[kind].setdefault(text, []).append(text.split()[-1] in known[kind](part))
            return classify(part, texts)

        monkeypatch.setattr(kind, "classify", watched)
    finished = Run.open(
        train("calibration.folds=2", "trainer.max_epochs=1", file=toy.write_csv(tmp_path / "a.csv", rows))
    )
    sizes = finished.manifest["data"]["rows"]
    assert finished.metrics["calibration"]["rows"] == sizes["dev"] + sizes["train"] - len(toy.TOPICS)
    for texts in seen.values():
        assert len(texts) == len(rows) - len(toy.TOPICS)
        assert not any(map(any, texts.values()))


def test_the_lexical_model_on_its_own(cli, tickets, run, tmp_path):
    outcome = cli("run", tickets, "model=lexical", "calibration.rows=150", f"hydra.run.dir={tmp_path}")
    finished, model = Run.open(tmp_path), secondguess.load(tmp_path)
    assert "Networks:" not in outcome.err
    assert finished.predictions["prediction"].equals(
        Run.open(run).predictions["alone_lexical_prediction"].rename("prediction")
    )
    assert finished.metrics["calibration"]["rows"] == 150
    found = model.predict(finished.predictions["text"])
    assert [one.confidence for one in found] == pytest.approx(finished.predictions["confidence"].tolist())
    assert max(model.explain("please refund it").words, key=lambda word: word.support).text == "refund"
