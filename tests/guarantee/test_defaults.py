"""Each sign that a promise would be false changes what the run does, or withholds the certificate."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import toy

import secondguess
from secondguess import SecondguessError
from secondguess.confidence.calibrators.base import Inputs, Targets
from secondguess.confidence.calibrators.gbdt import BoostedTrees
from secondguess.confidence.calibrators.logistic import Logistic
from secondguess.data.copies import group_hashes
from secondguess.data.grouping import depends_on
from secondguess.guarantee.checks import change_point
from secondguess.store.guarantees import load_held_out
from secondguess.store.runs import Run

pytestmark = pytest.mark.filterwarnings("ignore::secondguess.messages.SecondguessWarning")
LOG, NEW = toy.calibrated_log(1500), toy.calibrated_log(600, seed=1).drop(columns="date")
SURE = LOG["confidence"] > 0.8
CHANGED = LOG.assign(label=LOG["label"].mask((LOG.index > 1200) & (LOG.index % 3 == 0), "login"))
THREADS = pd.concat([LOG[:500], LOG[:500].assign(text="Re: " + LOG["text"])])
BY_CUSTOMER = LOG.sort_values("label", kind="stable").assign(customer=[f"c{n // 5}" for n in range(len(LOG))])


@pytest.fixture
def audit(tmp_path, no_report):
    def call(rows, *overrides):
        folder = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        model = secondguess.audit(rows, output=folder, overrides=["calibration.folds=2", *overrides])
        return model, Run.open(folder)

    return call


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    rows = LOG.assign(customer=[f"c{n}" for n in np.random.default_rng(0).integers(200, size=len(LOG))])
    folder = tmp_path_factory.mktemp("clean")
    return secondguess.audit(rows, output=folder, overrides=["calibration.folds=2"]), Run.open(folder)


def accepted(model, rows=NEW, rate=0.1, **others):
    return model.predict_frame(rows, max_error=rate, **others)["decision"] == "accept"


def test_ids_and_dates_that_say_nothing_change_nothing(clean):
    model, run = clean
    assert (run.metrics["guarantee"]["groups"], run.manifest["warnings"]) == (None, [])
    assert accepted(model).mean() > 0.6


@pytest.mark.parametrize(("rows", "groups", "cause"), [(THREADS, 167, "near copies"), (BY_CUSTOMER, 100, "'customer'")])
def test_rows_that_belong_together_are_grouped_unless_the_user_says_otherwise(audit, rows, groups, cause):
    run = audit(rows, "calibrator=softmax")[1]
    assert run.predictions["group"].nunique() == pytest.approx(groups, rel=0.15)
    assert any(cause in note and "dataset.group=''" in note for note in run.manifest["notes"])
    assert audit(rows, "dataset.group=''")[1].metrics["guarantee"]["groups"] is None


def test_a_run_holds_no_plain_hash_of_an_id_and_still_knows_its_groups(audit):
    model, run = audit(BY_CUSTOMER)
    plain, saved = group_hashes(BY_CUSTOMER["customer"], BY_CUSTOMER["text"]), load_held_out(run)
    assert not np.isin(np.concatenate([saved.fitted, saved.rows.groups]), plain).any()
    assert run.predictions["group"].max() < 300
    later = NEW[:300].assign(customer=[f"c{n}" for n in range(300)])
    assert model.evaluate(later)["fitted_rows"] == 300 - run.predictions["group"].nunique()


def test_the_test_of_ids_keeps_its_false_alarms_and_finds_a_few_misunderstood_customers():
    random, groups, found = np.random.default_rng(0), np.arange(1200) // 6, []
    for _ in range(60):
        wrong = random.random(1200) < 0.1
        worse = wrong | ((random.random(200) < 0.03)[groups] & (random.random(1200) < 0.9))
        found.append([depends_on(groups, outcome.astype(int), 0.01) for outcome in (wrong, worse)])
    false_alarms, power = np.mean(found, axis=0)
    assert (false_alarms <= 0.05, power > 0.8) == (True, True)


def test_after_a_change_only_the_later_rows_certify(audit):
    model, run = audit(CHANGED)
    assert 50 < run.metrics["guarantee"]["rows"] <= 300
    assert any("only those certify" in note and "dataset.time=''" in note for note in run.manifest["notes"])
    assert not accepted(model, ignore_drift=True).any()
    assert audit(CHANGED, "dataset.time=''")[1].metrics["guarantee"]["rows"] >= 450
    assert audit(CHANGED, "dataset.time=date")[1].metrics["guarantee"]["rows"] <= 300


def test_a_change_is_seldom_placed_before_its_time():
    random, times = np.random.default_rng(0), np.arange(1000.0)
    found = np.array([change_point(times, random.random(1000) < np.where(times < 800, 0.05, 0.2)) for _ in range(100)])
    assert ((found < 795).mean() < 0.05, np.median(found) < 850) == (True, True)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (LOG.assign(label=LOG["label"].mask(SURE, LOG["prediction"])), "stop dead"),
        (LOG.assign(label=LOG["prediction"]), "stop dead"),
        (LOG.assign(label=LOG["label"].mask(SURE)), "not drawn at random"),
        (LOG.assign(source=np.where(SURE, "model", "reviewed")), "result of `secondguess label`"),
        (LOG.assign(decision=np.where(SURE, "accept", "review")), "result of `secondguess predict`"),
    ],
)
def test_labels_that_are_no_fair_sample_certify_nothing(audit, clean, rows, cause, tmp_path):
    run = audit(rows)[1]
    assert "guarantee.assume_random=true" in run.metrics["guarantee"]["reason"]
    with pytest.warns(UserWarning, match=cause):
        found = secondguess.load(run.folder).predict_frame(NEW, recall={"login": 0.5}, cover=0.5)
    assert (set(found["decision"]), set(found["candidates"].map(len))) == ({"review"}, {3})
    other = rows.assign(text=toy.calibrated_log(1500, seed=2)["text"])
    with pytest.raises(SecondguessError, match=f"{cause}.*--assume-random"):
        clean[0].evaluate(other, certify=tmp_path / "again")


def test_the_user_may_vouch_for_the_labels(audit):
    rows = LOG.assign(decision=np.where(SURE, "accept", "review"))
    assert accepted(audit(rows, "guarantee.assume_random=true")[0]).mean() > 0.6


def test_certifying_again_groups_and_cuts_as_a_run_does(clean, tmp_path, monkeypatch):
    monkeypatch.setattr("secondguess.serving.recertifying.write_report", lambda *_: None)
    later = toy.calibrated_log(1500, seed=2)
    files = {
        "ids": later.sort_values("label").assign(customer=[f"d{n // 5}" for n in range(1500)]),
        "threads": pd.concat([later[:300], later[:300].assign(text="Re: " + later["text"])]),
        "changed": later.assign(label=later["label"].mask((later.index > 1200) & (later.index % 3 == 0), "login")),
    }
    for name, rows in files.items():
        clean[0].evaluate(rows, certify=tmp_path / name)
        found = Run.open(tmp_path / name).metrics["guarantee"]
        assert 100 < (found["groups"] or found["rows"]) <= 300
    clean[0].evaluate(files["ids"], certify=tmp_path / "vouched", assume_random=True)
    assert Run.open(tmp_path / "vouched").metrics["guarantee"]["groups"] is None


def test_a_batch_that_is_unlike_the_certification_rows_goes_to_review(clean, cli, tmp_path):
    model, run = clean
    foreign = NEW.assign(text=NEW["text"].mask(NEW.index % 5 == 0, "the weather in " + NEW["text"].str[-13:]))
    foreign.to_csv(tmp_path / "foreign.csv", index=False)
    outcome = cli("predict", run.folder, tmp_path / "foreign.csv", "--max-error", 0.1, "--cover", 0.9, "--json")
    rows = [json.loads(line) for line in outcome.out.splitlines()]
    assert {(row["decision"], len(row["candidates"])) for row in rows} == {("review", 3)}
    assert "600 rows go to review" in outcome.err
    by_row = cli("predict", run.folder, tmp_path / "foreign.csv", "--max-error", 0.1, "--ignore-drift").out
    decisions = pd.read_csv(io.StringIO(by_row))["decision"] == "accept"
    assert decisions.mean() > 0.4
    assert accepted(model, foreign[:15]).tolist() == decisions[:15].tolist()  # too few rows to test


def test_a_stream_is_judged_by_its_chunks(clean, monkeypatch):
    monkeypatch.setattr("secondguess.data.reader.ROWS", 200)
    foreign = NEW["text"].mask(NEW.index >= 200, "the weather in " + NEW["text"].str[-13:])
    found = accepted(clean[0], NEW.assign(text=foreign)[:410].assign(text=[*foreign[:400], *NEW["text"][400:410]]))
    assert (found[:200].mean() > 0.6, found[200:].any()) == (True, False)


def test_no_answer_that_is_known_to_be_wrong_is_accepted(clean):
    wrong = LOG["label"] != LOG["prediction"]
    for asked in ({"max_error": 0.2}, {"recall": {"login": 0.8}}):
        decided = clean[0].predict_frame(LOG, **asked)["decision"] == "accept"
        assert (decided[~wrong].mean() > 0.8, decided[wrong].any()) == (True, False)


@pytest.mark.parametrize("calibrator", [Logistic(c=1), BoostedTrees()], ids=["logistic", "gbdt"])
def test_more_agreement_never_lowers_a_confidence(calibrator):
    def inputs(agreement, rising):
        half = np.full(len(agreement), 0.5)
        return Inputs(
            {"agreement": agreement}, half, half, None, np.zeros(len(agreement), int), rising=frozenset(rising)
        )

    agreement = np.linspace(0, 1, 300)
    targets = Targets(1.0 * (np.random.default_rng(0).random(300) > agreement / 2), np.zeros(300, int))
    slopes = []
    for rising in ([], ["agreement"]):
        fitted = calibrator.model_copy(deep=True)
        fitted.fit(inputs(agreement, rising), targets)
        slopes.append(np.diff(fitted.predict(inputs(np.array([0.1, 0.9]), rising)))[0])
    assert slopes[0] < -0.1 < 0 <= slopes[1]


def test_an_audit_certifies_the_models_own_confidence_on_all_rows_where_that_accepts_more(audit):
    """Here the texts tell nothing, so our confidence can only repeat the model's, on a third of the rows."""
    model, run = audit(LOG.assign(text="about " + LOG["text"].str[-13:]))
    new = NEW.assign(text="about " + NEW["text"].str[-13:])
    rate = next(rate for rate in run.metrics["guarantee"]["rates"] if rate["threshold"])
    assert (rate["score"], run.metrics["guarantee"]["rows"]) == ("baseline", len(LOG))
    with pytest.warns(UserWarning, match="the model's own confidence"):
        decided = accepted(model, new, rate["max_error"])
    assert decided.tolist() == (NEW["confidence"] >= rate["threshold"]).tolist()
    assert "to which the model itself gave a confidence" in repr(model)
    assert "must be new to the model" in repr(model)


def test_a_useless_own_confidence_costs_none_of_the_risk(audit):
    rows = toy.log(1500).assign(confidence=np.random.default_rng(0).uniform(0.5, 1, 1500))
    assert audit(rows)[1].metrics["guarantee"]["rows"] == pytest.approx(500, abs=50)
