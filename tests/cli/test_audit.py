import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import toy
from sklearn.metrics import roc_auc_score

import secondguess
from secondguess.store.runs import Run

LOG, NEW = toy.log(1500), toy.log(300, seed=1)
SCORES = pd.DataFrame(
    {
        f"p_{name}": np.where(LOG["prediction"] == name, LOG["confidence"], (1 - LOG["confidence"]) / 2)
        for name in toy.TOPICS
    }
)


@pytest.fixture
def audit(cli, no_report, tmp_path_factory):
    def call(rows, *overrides, fails=False):
        folder = tmp_path_factory.mktemp("audit")
        rows.to_csv(folder / "log.csv", index=False)
        outcome = cli("audit", folder / "log.csv", *overrides, f"hydra.run.dir={folder / 'run'}", fails=fails)
        return outcome.err if fails else Run.open(folder / "run")

    return call


@pytest.fixture(scope="module")
def audited(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audited")
    LOG.to_csv(folder / "log.csv", index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    outcome = cli("audit", folder / "log.csv", f"hydra.run.dir={folder / 'run'}")
    return Run.open(folder / "run"), folder / "new.csv", outcome


def test_copies_do_not_narrow_the_interval_of_the_gain(audit, audited):
    intervals = [run.metrics["audit"]["auroc_gain"] for run in (audited[0], audit(pd.concat([LOG] * 4)))]
    once, four_times = (high - low for _, low, high in intervals)
    assert four_times > 0.75 * once  # By rows it would be half.


def test_an_audit_finds_errors_that_the_model_does_not_and_says_so(cli, audited):
    run, new, outcome = audited
    found = pd.read_csv(io.StringIO(cli("predict", run.folder, new, "--max-error", 0.05).out))
    right = NEW["prediction"] == NEW["label"]
    assert found["prediction"].tolist() == NEW["prediction"].tolist()
    assert roc_auc_score(right, found["confidence"]) > roc_auc_score(right, NEW["confidence"]) + 0.1
    assert (found["suggestion"] == NEW["label"]).mean() > right.mean()
    assert 0.5 < (found["decision"] == "accept").mean() < 1
    assert right[found["decision"] == "accept"].mean() > 0.93
    assert "Networks:" not in outcome.err
    for shown in (outcome.err + outcome.out, (run.folder / "report.html").read_text()):
        assert "must be new to the model" in shown
        assert "Ours is better" in shown


def test_an_audit_is_an_ordinary_run(cli, audited, no_report, tmp_path):
    run, new, _ = audited
    found = json.loads(cli("evaluate", run.folder, new, "--json").out)
    assert found["accuracy"] == pytest.approx((NEW["prediction"] == NEW["label"]).mean(), abs=0.01)
    assert (
        f"{run.metrics['accuracy']:.3f}" in cli("tables", run.folder, "--output", tmp_path, "--metrics", "accuracy").out
    )
    assert "| fusion |" not in cli("tables", run.folder, "--output", tmp_path).out
    assert "Metrics: identical" in cli("rerun", run.folder).out


def test_without_answers_predict_is_refused_and_explain_says_whose_label_it_explains(cli, audited, tmp_path):
    NEW[["text"]].to_csv(tmp_path / "texts.csv", index=False)
    outcome = cli("predict", audited[0].folder, tmp_path / "texts.csv", fails=True)
    assert (outcome.out, "needs that model's answers" in outcome.err) == ("", True)
    NEW.drop(columns="confidence").to_csv(tmp_path / "bare.csv", index=False)
    assert "had the model's confidence" in cli("predict", audited[0].folder, tmp_path / "bare.csv", fails=True).err
    found = json.loads(cli("explain", audited[0].folder, "please refund", "--json").out)
    assert (found["prediction"], max(found["words"], key=lambda word: word["support"])["text"]) == ("billing", "refund")
    assert "explains our suggestion" in found["notes"][0]


def test_predict_does_not_import_torch(audited):
    words = ["predict", str(audited[0].folder), str(audited[1]), "--max-error", "0.05"]
    code = f"import sys, secondguess.cli; secondguess.cli.main({words!r}); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("False\n")


@pytest.mark.parametrize(
    "written",
    [
        lambda p: 100 * p,
        lambda p: (100 * p).map("{:.2f}%".format),
        lambda p: p.map(str).str.replace(".", ","),
        lambda p: np.log(p),
        lambda p: np.log(p / (1 - p + 1e-12)),
    ],
    ids=["percent", "percent sign", "decimal comma", "log", "logit"],
)
def test_a_confidence_in_any_scale_and_answers_in_any_case(audit, audited, written):
    rows = LOG.assign(confidence=written(LOG["confidence"]), prediction=LOG["prediction"].str.upper())
    found, plain = audit(rows).predictions, audited[0].predictions
    assert found["prediction"].tolist() == plain["prediction"].str.upper().tolist()
    for name in ("baseline", "confidence", "correct"):
        assert found[name].tolist() == pytest.approx(plain[name].tolist(), abs=2e-3)


@pytest.mark.parametrize("written", [lambda p: p, lambda p: 100 * p, lambda p: np.log(p + 1e-9) + 3])
def test_a_score_for_each_class(audit, audited, written):
    found = audit(pd.concat([LOG[["text", "label"]], written(SCORES)], axis=1), "dataset.scores=p_").predictions
    assert found["prediction"].tolist() == audited[0].predictions["prediction"].tolist()
    assert found["baseline"].tolist() == pytest.approx(audited[0].predictions["baseline"].tolist(), abs=1e-6)


def test_junk_and_empty_answers_are_errors_that_are_never_accepted(audit):
    rows, place = LOG.copy(), np.arange(len(LOG)) % 20
    rows.loc[place == 0, "prediction"], rows.loc[place == 1, "prediction"] = "I'm not sure", ""
    rows.loc[place == 2, "confidence"], rows.loc[place > 14, "confidence"] = np.nan, 1.0
    run = audit(rows)
    junk = run.predictions[run.predictions["prediction"].isin(["I'm not sure", ""])]
    assert len(junk) > 30
    assert not (junk["correct"].any() or junk["eligible"].any())
    assert junk["confidence"].mean() < 0.1
    assert run.predictions["confidence"].between(0, 1).all()
    assert "Empty answers count as errors: 75" in " ".join(run.manifest["notes"])


def test_bare_answers_gain_from_more_training_texts(audit, tmp_path):
    more = toy.write_csv(tmp_path / "more.csv", [*toy.tickets(500, seed=7), tuple(LOG.loc[0, ["text", "label"]])])
    bare = LOG[:60].drop(columns="confidence")
    alone, helped = audit(bare), audit(bare, f"dataset.train={more}")
    assert alone.metrics["confidence"]["baseline"]["auroc"] == 0.5
    assert helped.predictions["text"].tolist() == alone.predictions["text"].tolist()
    assert helped.metrics["alone"]["lexical"]["accuracy"] > alone.metrics["alone"]["lexical"]["accuracy"]
    assert "also in the audited file were left out: 1" in " ".join(helped.manifest["notes"])


def test_with_few_errors_the_models_own_ranking_stays(audit):
    wrong = LOG["prediction"] != LOG["label"]
    run = audit(pd.concat([LOG[~wrong][:300], LOG[wrong][:10]]))
    assert run.predictions["confidence"].tolist() == pytest.approx(run.predictions["baseline"].tolist())
    assert "the model's own" in " ".join(run.manifest["notes"])


def test_a_separate_test_file_stays_a_check(audit, audited):
    run = audit(LOG, f"dataset.test={audited[1]}")
    assert (len(run.predictions), run.metrics["guarantee"]["test_certified"]) == (len(NEW), False)
    assert run.metrics["guarantee"]["rates"][2]["verdict"] == "consistent"


def test_a_language_models_marks_and_quotes(audit):
    marks = (10 * LOG["confidence"]).round()
    run = audit(LOG.assign(confidence=marks, prediction='"' + LOG["prediction"] + '."'))
    assert run.predictions["baseline"].tolist() == pytest.approx(marks[run.predictions["line"] - 2].to_numpy() / 10)
    assert run.metrics["accuracy"] == pytest.approx((LOG["prediction"] == LOG["label"]).mean(), abs=0.03)
    assert "confidence as marks out of 10" in " ".join(run.manifest["notes"])


def test_neither_the_label_nor_an_ignored_column_is_read_as_a_confidence(audit):
    stars = pd.DataFrame({"text": LOG["text"], "score": LOG["label"].str.len(), "pred": LOG["prediction"].str.len()})
    assert audit(stars[:300], "dataset.label=score").metrics["audit"]["given"] == {}
    assert audit(LOG[:300].assign(confidence="high"), "dataset.confidence=").metrics["audit"]["given"] == {}


def test_a_later_file_needs_every_column_of_scores(audit):
    rows = pd.concat([LOG[["text", "label"]], SCORES], axis=1)[:300]
    with pytest.raises(secondguess.SecondguessError, match="scores for login"):
        secondguess.load(audit(rows, "dataset.scores=p_").folder).predict(rows.drop(columns="p_login"))


def test_a_perfect_model_is_suspect(audit):
    assert "Was it trained on them" in " ".join(audit(LOG[:200].assign(prediction=LOG["label"])).manifest["notes"])


@pytest.mark.parametrize(
    ("rows", "overrides", "message"),
    [
        (LOG[["text", "label"]], (), "no prediction column"),
        (LOG.assign(prediction="LABEL_" + LOG["prediction"].str.len().astype(str)), (), "'LABEL_8'.*'billing'"),
        (
            LOG.assign(confidence=["high" if n == 3 else 0.5 for n in LOG.index]),
            (),
            "line 5: 'confidence' holds 'high'",
        ),
        (LOG.assign(confidence=100 * LOG["confidence"]), ("dataset.scale=shares",), "use:\n  dataset.scale=percent"),
        (LOG, ("dataset.scale=odds",), "give shares, percent, log, logits"),
        (LOG[:5], (), "Too few distinct texts"),
        (LOG, ("model=gru",), "trains no model"),
    ],
)
def test_what_cannot_be_read_gets_a_message(audit, rows, overrides, message):
    assert pd.Series([audit(rows, *overrides, fails=True)]).str.contains(message)[0]
