"""A model in use: spot checks, parts of a file, its errors, a newer run, and several models."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import toy
from made_up import FILES, TEXTS, certify, scored
from scipy.stats import binom

import secondguess
from secondguess import SecondguessError
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.evaluation.mistakes import marking_words
from secondguess.evaluation.rivals import against, ranking
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.spot_checks import SpotChecks
from secondguess.serving import findings
from secondguess.serving.scored_file import ScoredFile
from secondguess.store.runs import Run

pytestmark = pytest.mark.filterwarnings("ignore::secondguess.messages.SecondguessWarning")
WEEK = pd.DataFrame(toy.tickets(3000, seed=31), columns=["text", "label"])


@pytest.fixture(scope="module")
def folder(train):
    return train("model=lexical", small=False)


@pytest.fixture(scope="module")
def model(folder):
    return secondguess.load(folder)


def homes(texts, labels):
    data = Dataset.from_files({"train": Rows(list(texts), list(labels))}, 0.15, 0.25, True, stable=True).set_aside(0.5)
    return {text: name for name in ("train", "dev", "certify", "test") for text in getattr(data, name).texts}, data


def test_rows_stay_in_their_splits_when_others_come_and_go():
    labels = [str(n % 7) for n in range(1100)]
    before, after = (homes(TEXTS[rows], labels[rows])[0] for rows in (slice(1000), slice(50, 1100)))
    assert all(after.get(text, home) == home for text, home in before.items())
    assert pd.Series(before).value_counts(normalize=True)["test"] == pytest.approx(0.15, abs=0.035)


def test_every_class_gets_a_training_row_which_counts_as_an_error_where_it_was_drawn():
    data = homes(TEXTS[:6000], ["common"] * 3000 + list(TEXTS[3000:6000]))[1]
    assert len(set(data.train.labels)) == 3001
    assert len(data.lone_texts("certify", "test")) == pytest.approx(len(data.held_out), rel=0.1)


def test_rows_without_a_time_are_held_out_like_any_others():
    times = np.where(np.arange(600) % 2, np.arange(600), np.nan)
    data = Dataset.from_files({"train": Rows(list(TEXTS[:600]), ["a", "b"] * 300, times=times)}, 0.2, 0, True)
    assert data.test.labels.count("a") == pytest.approx(60, abs=15)
    assert np.nanmin(data.test.times) > np.nanmax(data.train.times)


def test_a_spot_check_draws_accepted_rows_anew_each_time(model):
    first, second = (model.predict_frame(WEEK, max_error=0.05, spot_check=0.2) for _ in range(2))
    accepted = first["decision"] == "accept"
    assert (first["spot_check"][accepted].mean(), first["spot_check"][~accepted].any()) == (
        pytest.approx(0.2, abs=0.05),
        False,
    )
    assert (first["spot_check"] & second["spot_check"]).sum() < first["spot_check"].sum() / 2
    for asked in ({"spot_check": 0.1}, {"spot_check": 2, "max_error": 0.05}):
        with pytest.raises(SecondguessError, match="spot check"):
            model.predict("refund", **asked)


def test_a_spot_checked_file_is_weighed_and_chosen_labels_are_left_out(model, folder, cli, tmp_path):
    decided = model.predict_frame(WEEK, max_error=0.05)
    accepted, wrong = decided["decision"] == "accept", decided["prediction"] != decided["label"]
    decided["spot_check"] = accepted & (np.random.default_rng(0).random(len(WEEK)) < 0.2)
    checked = decided.assign(label=decided["label"].where(~accepted | decided["spot_check"] | wrong))  # with complaints
    checked.to_csv(tmp_path / "checked.csv", index=False)
    shown = cli("evaluate", folder, tmp_path / "checked.csv", "--max-error", 0.05, "--strict").out
    assert shown.startswith("These rows are consistent with an error rate of 5%")

    found = model.evaluate(checked, max_error=0.05)
    drawn = wrong[decided["spot_check"]].mean()
    assert found["promises"][0]["error"] == pytest.approx(drawn, abs=0.003)
    assert found["promises"][0]["accepted"] == pytest.approx(accepted.mean(), abs=0.003)
    assert found["accuracy"] == pytest.approx(1 - drawn * accepted.mean() - (wrong & ~accepted).mean(), abs=0.003)

    drawn_only = model.evaluate(checked.assign(label=checked["label"].where(accepted)), max_error=0.05)
    assert (drawn_only["accuracy"], drawn_only["promises"][0]["verdict"]) == (None, "consistent")
    gaps = model.evaluate(checked.assign(label=checked["label"].mask(checked.index % 3 == 0)), max_error=0.05)
    assert (gaps["accuracy"], gaps["promises"][0]["verdict"]) == (None, "untested")

    model.evaluate(checked, certify=tmp_path / "again")
    assert Run.open(tmp_path / "again").metrics["guarantee"]["rows"] == pytest.approx(0.2 * len(WEEK), rel=0.1)

    for kept in (decided["spot_check"], decided["spot_check"] | ~accepted):  # A sheet of only the rows to label
        sheet = model.evaluate(checked[kept], max_error=0.05)
        assert (sheet["accuracy"], sheet["promises"][0]["verdict"]) == (None, "consistent")
        with pytest.raises(SecondguessError, match="keep the others"):
            model.evaluate(checked[kept], certify=tmp_path / "filtered")


def test_labels_that_copy_the_answers_give_no_part_a_verdict_and_fail_strict(model):
    decided = model.predict_frame(WEEK)
    noisy = WEEK["label"].mask(WEEK.index % 3 == 0, "login")
    rows = WEEK.assign(label=decided["prediction"].where(decided["confidence"] > 0.7, noisy), part=WEEK.index % 25)
    assert {part["verdict"] for part in model.evaluate(rows, by="part")["by"].values()} == {"untested"}
    with pytest.raises(SecondguessError, match="no fair sample"):
        model.evaluate(rows, strict=True)


def test_a_copy_keeps_the_vetoes_and_the_groups(model, tmp_path):
    template = pd.DataFrame({"text": "refund my invoice", "label": ["billing"] * 170 + ["login"] * 30})
    model.evaluate(pd.concat([WEEK[:1500], template]), certify=tmp_path / "first", assume_random=True)
    customers = WEEK[1500:].assign(customer_id=lambda rows: "c" + (rows.index % 100).astype(str))
    customers["label"] = customers["label"].mask(customers.index % 100 < 3, "login")
    secondguess.load(tmp_path / "first").evaluate(customers, certify=tmp_path / "second")
    copy = secondguess.load(tmp_path / "second")
    decisions = [row.decision for row in copy.predict(["refund my invoice", "refund the invoice"], max_error=0.14)]
    assert decisions == ["review", "accept"]
    assert copy.evaluate(customers, max_error=0.14)["promises"][0]["texts"] <= 100


@pytest.mark.parametrize(("true_rate", "contradicted"), [(0.05, (0, 0.09)), (0.15, (0.9, 1))])
def test_spot_checks_cover_the_accuracy_and_find_a_broken_promise(true_rate, contradicted):
    """Each week has 2,000 accepted rows, of which a tenth are checked, and 500 in review."""
    certificate, random, weeks = (
        certify(FILES["NEW"].take(slice(200)).assign(confidence=0.9, correct=1)),
        np.random.default_rng(0),
        [],
    )
    accepted = np.arange(2500) < 2000
    new = scored(TEXTS[1000:3500], np.where(accepted, 0.9, 0.1), baseline=1.0)
    for _ in range(150):
        correct, drawn = (
            random.random(2500) > np.where(accepted, true_rate, 0.4),
            accepted & (random.random(2500) < 0.1),
        )
        rows = new.assign(correct=np.where(drawn | ~accepted, correct, np.nan))
        file = ScoredFile(HeldOut(new, None), rows, SpotChecks(accepted, drawn))
        found = findings.by_value(file, np.zeros(2500), certificate.at(0.05))[0]
        low, high = found["accuracy_interval"]
        weeks.append([low <= correct.mean() <= high, found["verdict"] == "contradicted"])
    covered, alarms = np.mean(weeks, axis=0)
    assert covered >= 0.93
    assert contradicted[0] <= alarms <= contradicted[1]


def test_strict_fails_on_a_contradiction_or_on_drift(model, folder, cli, tmp_path):
    files = {
        "wrong": WEEK.assign(label=WEEK["label"].mask(WEEK.index % 4 == 0, "login")),
        "strange": WEEK[["text"]] + " invoice parcel password",
    }
    for name, rows in files.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
        assert cli("evaluate", folder, tmp_path / f"{name}.csv", "--max-error", 0.05, "--strict", fails=True).code == 1
    with pytest.raises(SecondguessError, match="contradict an error rate of 5%"):
        model.evaluate(files["wrong"], max_error=0.05, strict=True)
    assert model.evaluate(WEEK["text"], max_error=0.05, strict=True)["promises"][0]["accepted"] > 0.6


def test_each_week_is_judged_apart(model, folder, cli, tmp_path):
    rows = WEEK.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(WEEK.index // 143, "D"), channel=["mail", ""] * 1500
    )
    late = (rows["day"] >= "2024-01-15") & (rows.index % 6 == 0)
    rows = rows.assign(
        text=rows["text"].mask(late, "zebra quilt " + rows["text"]), label=rows["label"].mask(late, "new")
    )
    rows.to_csv(tmp_path / "weeks.csv", index=False)
    weeks = json.loads(cli("evaluate", folder, tmp_path / "weeks.csv", "--by", "DAY", "--json").out)["by"]
    assert {week: (part["verdict"], part["unknown_labels"] > 100) for week, part in weeks.items()} == {
        "2024-01-01": ("consistent", False),
        "2024-01-08": ("consistent", False),
        "2024-01-15": ("contradicted", True),
    }
    mail = model.evaluate(rows, by="channel")["by"]["mail"]
    assert mail["accuracy"] == model.evaluate(rows[::2])["accuracy"]
    assert "(empty)" in cli("evaluate", folder, tmp_path / "weeks.csv", "--by", "channel").out
    for column, message in (("text", "the limit is 200"), ("nosuch", "no 'nosuch' column")):
        with pytest.raises(SecondguessError, match=message):
            model.evaluate(rows, by=column)


def test_the_errors_are_listed_surest_first_with_the_users_columns(model, tmp_path):
    rows = WEEK[:600].assign(id=range(600), confidence="theirs")
    found, decided = model.evaluate(rows, errors=tmp_path / "errors.csv"), model.predict_frame(rows)
    wrong = decided[decided["prediction"] != decided["label"]].sort_values("confidence", ascending=False, kind="stable")
    listed = pd.read_csv(tmp_path / "errors.csv")
    assert list(listed) == ["text", "label", "id", "input_confidence", "line", "prediction", "confidence"]
    assert listed[["id", "prediction"]].to_numpy().tolist() == wrong[["id", "prediction"]].to_numpy().tolist()
    first = found["mistakes"]["confusions"][0]
    assert first["rows"] == wrong.groupby(["label", "prediction"]).size().max()
    assert set(first["examples"]) <= set(wrong["text"][wrong["label"] == first["label"]])


def test_a_word_marks_errors_only_beyond_chance():
    texts, random = WEEK["text"][:1000].tolist(), np.random.default_rng(0)
    alarms = sum(bool(marking_words(texts, random.random(1000) < 0.1)) for _ in range(40))
    assert alarms <= binom.ppf(0.99, 40, 0.05)
    wrong = np.arange(1000) % 10 == 0
    marked = [f"{text} zebra" if row % 20 == 0 else text for row, text in enumerate(texts)]
    assert marking_words(marked, wrong)[0] == {"word": "zebra", "texts": 50, "errors": 50}


def test_a_run_is_compared_with_an_older_one_on_rows_new_to_both(model, folder, train, cli, tmp_path):
    noisy = [(text, "login" if n % 3 == 0 else label) for n, (text, label) in enumerate(WEEK[:150].to_numpy())]
    old = train("model=lexical", file=toy.write_csv(tmp_path / "old.csv", noisy), small=False)
    rows = WEEK[:700]
    found, same = (model.evaluate(rows, against=other) for other in (old, folder))
    fitted = Run.open(old).manifest["data"]["rows"]
    assert found["against_rows"] == pytest.approx(found["rows"] - fitted["train"] - fitted["dev"], abs=2)
    assert 0 < found["against"]["accuracy"]["low"] < found["against"]["accuracy"]["difference"]
    assert same["against"]["accuracy"] == same["against"]["auroc"] == {"difference": 0, "low": 0, "high": 0}
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert "less accurate than the old one" in cli("evaluate", old, tmp_path / "rows.csv", "--against", folder).out


def test_paired_intervals_cover_the_true_difference_where_rows_come_in_groups():
    random, groups, covered = np.random.default_rng(0), np.arange(600) // 3, []
    for _ in range(300):
        chance = random.random(200)[groups]
        found = ranking({"good": chance < 0.9, "poor": chance < 0.8}, groups)["poor"]
        covered.append(found["low"] <= -0.1 <= found["high"])
    assert 0.92 <= np.mean(covered) <= 0.99
    new = scored(TEXTS[:4], [0.9, 0.8, 0.7, 0.6], [1, 1, 1, 0])
    assert against(new, new.assign(correct=[1, 0, 0, 0]))["accuracy"]["difference"] == 0.5


@pytest.fixture(scope="module")
def models():
    """The texts say nothing. The first model is right on 80% of the rows, and the two others on 90%."""

    def log(count, seed):
        random, names = np.random.default_rng(seed), np.array([*"abc"])
        truth = random.integers(3, size=count)
        answers = {name: names[(truth + (random.random(count) > share)) % 3] for name, share in shares.items()}
        return pd.DataFrame(
            {"text": "about " + random.choice(TEXTS, count, replace=False), "label": names[truth]} | answers
        )

    shares = {"small": 0.8, "large (v2)": 0.9, "other": 0.9}
    return log(1200, 0), log(500, 1), "dataset.prediction=[small,large (v2),other]"


def test_several_models_are_ranked_and_find_the_first_ones_errors(models, tmp_path):
    rows, new, option = models
    model = secondguess.audit(rows, output=tmp_path / "run", overrides=[option, "calibration.folds=2"])
    metrics = Run.open(tmp_path / "run").metrics
    accuracy = rows[["small", "large (v2)", "other"]].eq(rows["label"], axis=0).mean()
    found = metrics["audit"]["models"]
    assert {name: ranked["accuracy"] for name, ranked in found.items()} == pytest.approx(accuracy.to_dict())
    assert found["small"]["difference"] == pytest.approx(accuracy["small"] - accuracy.max())
    assert found["small"]["high"] < 0
    assert metrics["confidence"]["calibrated"]["auroc"] > 0.9
    assert metrics["mistakes"]["errors"] == (rows["small"] != rows["label"]).sum()
    assert model.predict_frame(new)["prediction"].tolist() == new["small"].tolist()
    assert model.explain("about").words[0].text == "about"
    assert "The models on all labelled rows" in (tmp_path / "run/report.html").read_text()


def test_with_fusion_an_audit_certifies_an_answer_of_our_own(models, no_report, tmp_path):
    rows, new, option = models
    model = secondguess.audit(rows, output=tmp_path / "run", overrides=[option, "fusion=true", "calibration.folds=2"])
    decided = model.predict_frame(new, max_error=0.1)
    assert (decided["prediction"] == new["label"]).mean() > 0.92
    assert (decided["decision"] == "accept").mean() > 0.9
    assert model.evaluate(decided)["accuracy"] == pytest.approx(
        (decided["prediction"] == new["label"]).mean(), abs=0.01
    )


def test_a_promise_below_the_raters_own_error_is_called_so(no_report, tmp_path):
    rows = WEEK[:600].assign(b=WEEK["label"], c=WEEK["label"].mask(WEEK.index % 2 == 0, "login"))
    model = secondguess.fit(rows, output=tmp_path, overrides=["model=lexical", "dataset.label=[label,b,c]"])
    with pytest.warns(UserWarning, match="One rater differs"):
        model.predict("refund", max_error=0.05)
    with warnings.catch_warnings(action="error"):
        assert model.predict("refund my invoice", max_error=0.4)[0].decision == "accept"


def test_label_does_not_take_a_rejected_suggestion_for_a_review():
    rows, asked = WEEK[:200].assign(answer=["accept", "reject"] * 100), []

    def ask(some):
        asked.extend(some.index)
        return WEEK["label"][some.index].tolist()

    done = secondguess.label(rows.assign(label=rows["label"].mask(rows["answer"] == "reject", "login")), ask, 0.01)
    assert {index % 2 for index in asked} == {1}
    assert (done.frame["label"] == rows["label"]).mean() >= 0.99
