import doctest
from functools import cache

import numpy as np
import pandas as pd
import pytest
import toy
from scipy import sparse

from secondguess import SecondguessError
from secondguess.labelling import api, learner, source, views
from secondguess.labelling.api import label
from secondguess.labelling.progress import LabelEntry
from secondguess.labelling.result import Result
from secondguess.labelling.rounds import Labelling
from secondguess.labelling.starting import LabelRequest, begun

LOG = toy.log(600).set_axis([f"t{number}" for number in range(600, 0, -1)])


@pytest.fixture(autouse=True)
def compose_once(monkeypatch, remembered=cache(source.composed)):  # noqa: B008
    monkeypatch.setattr(source, "composed", remembered)


class Reviewer:
    def __init__(self, truth, crash_at=None):
        self.truth, self.crash_at, self.batches = truth, crash_at, []

    def __call__(self, rows):
        if len(self.batches) == self.crash_at:
            self.crash_at = None
            raise ConnectionError
        self.batches.append(rows.index.tolist())
        return self.truth.loc[rows.index].sample(frac=1, random_state=0)

    @property
    def asked(self):
        return [index for batch in self.batches for index in batch]


def test_the_example_in_the_docstring():
    assert doctest.testmod(api) == (0, 6)


@pytest.mark.parametrize("columns", [["text"], ["text", "prediction"], ["text", "prediction", "confidence"]])
def test_a_frame_is_finished_with_few_reviews(columns):
    done = label(LOG[columns], reviewer := Reviewer(LOG["label"]))
    assert done.frame[columns].equals(LOG[columns])
    assert list(done.frame) == [*columns, "label", "source"]
    reviewed = done.frame["source"] == "reviewed"
    assert sorted(reviewer.asked) == sorted(LOG.index[reviewed])
    assert (done.frame["label"] == LOG["label"])[reviewed].all()
    assert (done.frame["label"] != LOG["label"]).mean() <= 0.05
    assert len(reviewer.batches) <= 12 and reviewed.mean() < 0.6
    truth = LOG["label"].value_counts(normalize=True).sort_index()
    assert list(done.shares) == ["share", "low", "high"]
    assert truth.between(done.shares["low"], done.shares["high"]).all()


@pytest.mark.parametrize("given", ["prediction", "confidence", "scores"])
def test_it_learns_from_answers_where_the_texts_tell_nothing(given):
    """Under other names than the labels' too. With a confidence, only the confident half of the answers is right."""
    random = np.random.default_rng(0)
    truth, confidence = pd.Series(random.integers(0, 2, 600)), random.random(600)
    frame = pd.DataFrame({"text": [f"w{number}" for number in range(600)], "prediction": truth.map({0: "a", 1: "b"})})
    if given == "confidence":
        frame = frame.assign(prediction=np.where(confidence > 0.5, truth, random.integers(0, 2, 600)), score=confidence)
    elif given == "scores":
        frame = frame[["text"]].assign(p0=0.9 - 0.3 * truth, p1=0.1 + 0.3 * truth)
    done = label(frame, Reviewer(truth), overrides=["dataset.scores=p"] if given == "scores" else []).frame
    assert (done["source"] == "model").mean() > (0.3 if given == "confidence" else 0.6)
    assert done["label"].dtype == int and (done["label"] != truth).mean() <= 0.05


def test_a_second_models_answers_save_reviews():
    random = np.random.default_rng(0)
    truth = pd.Series(random.choice(["a", "b"], 600))
    frame = pd.DataFrame({"text": [f"w{number}" for number in range(600)], "weak": random.choice(["a", "b"], 600)})
    done = label(frame.assign(strong=truth), Reviewer(truth), overrides="dataset.prediction=[weak,strong]").frame
    assert (done["source"] == "model").mean() > 0.6 and (done["label"] != truth).mean() <= 0.05


def test_labels_that_came_with_the_frame_are_kept_and_never_asked():
    frame = LOG.assign(label=LOG["label"].where(LOG["label"] == "login"), source="mail")
    done = label(frame, reviewer := Reviewer(LOG["label"])).frame
    assert list(done) == ["text", "prediction", "confidence", "input_source", "label", "source"]
    assert "login" not in set(LOG["label"][reviewer.asked])
    assert set(done["source"][LOG["label"] == "login"]) == {"reviewed"}
    assert (done["label"] != LOG["label"]).mean() <= 0.05
    copied = LOG.assign(label=LOG["prediction"])
    with pytest.raises(SecondguessError, match=r"look copied from its answers.*trust_labels=true"):
        label(copied, Reviewer(LOG["label"]))
    assert label(copied, Reviewer(LOG["label"]), overrides="trust_labels=true").frame["label"].equals(copied["label"])


def test_a_finished_frame_is_labelled_again_from_its_reviewed_rows_alone():
    first = label(LOG[["text"]], Reviewer(LOG["label"]), max_error=0.2).frame
    second = label(first, reviewer := Reviewer(LOG["label"]), max_error=0.001).frame
    assert reviewer.asked == first.index[first["source"] == "model"].tolist()
    assert second["label"].equals(LOG["label"])


def test_a_crash_resumes_as_if_it_had_not_happened(tmp_path):
    frame, truth = LOG[["text"]], LOG["label"].map({"billing": 1, "delivery": 2, "login": 3})
    whole, reviewer = label(frame, Reviewer(truth)), Reviewer(truth, crash_at=2)
    with pytest.raises(ConnectionError):
        label(frame, reviewer, output=tmp_path)
    assert label(frame, reviewer, output=tmp_path).frame.equals(whole.frame)
    assert label(frame, reviewer, output=tmp_path).frame.equals(whole.frame)
    assert len(set(reviewer.asked)) == len(reviewer.asked)
    assert pd.read_csv(tmp_path / "labelled.csv")["label"].tolist() == whole.frame["label"].tolist()
    assert label(frame, Reviewer(truth), overrides="seed=1").frame["source"].tolist() != whole.frame["source"].tolist()


def test_any_text_is_a_label_that_the_folder_keeps(tmp_path):
    truth = pd.Series(["['a', 'b']", "#N/A", "=x", "\ufffd", "two\nlines", "-"])
    for _ in range(2):
        done = label(LOG["text"].tolist()[:6], Reviewer(truth), output=tmp_path)
        assert done.frame["label"].tolist() == truth.tolist()


def test_a_row_that_cannot_be_labelled_is_an_error_of_the_check():
    truth = LOG["label"].where(np.arange(600) % 5 > 0)
    done = label(LOG[["text"]], reviewer := Reviewer(truth)).frame
    assert len(set(reviewer.asked)) == len(reviewer.asked)
    assert set(done["source"][done["label"] == "?"]) == {"reviewed"}
    assert (done["label"] != truth.fillna("?")).mean() <= 0.05


@pytest.mark.parametrize(("rows", "rate"), [(1, 0.05), (3, 0.5), (19, 0.05), (45, 0.05), (45, 0.99)])
def test_tiny_frames(rows, rate):
    done = label(LOG["text"][:rows], Reviewer(LOG["label"]), max_error=rate)
    assert (done.frame["label"] != LOG["label"][:rows]).mean() <= rate
    assert done.shares["share"].sum() == pytest.approx(1)


def test_reading_options_and_a_repeated_index():
    frame = LOG.assign(prediction="It is about " + LOG["prediction"].replace("login", "3"), batch=[0, 1] * 300)
    options = ["dataset.where={batch:1}", "dataset.extract=true", "dataset.rename={3:login}", "dataset.label=''"]
    done = label(frame.set_axis([0] * 600), lambda rows: rows["label"].replace("login", "3"), overrides=options)
    assert done.frame["text"].tolist() == LOG["text"].tolist()
    assert done.frame["label"][::2].isna().all() and set(done.frame["source"][::2]) == {""}
    assert list(done.shares.index) == sorted(toy.TOPICS)
    assert (done.frame["label"] != done.frame["input_label"])[1::2].mean() <= 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ask": lambda rows: ["login"]}, "got 100 rows and returned 1"),
        ({"ask": lambda rows: "login"}, "returned a str"),
        ({"ask": lambda rows: [None] * len(rows)}, "no label for any"),
        ({"max_error": 5}, "between 0 and 1"),
        ({"max_error": 0.1, "budget": 50}, "either a rate"),
        ({"budget": 0.5}, "number of rows"),
        ({"classes": "nowhere.txt"}, "no file"),
        ({"classes": range(1001)}, "1,001 classes"),
        ({"overrides": ["review=ods"]}, "xlsx"),
        ({"assurance": 1.0}, "between 0 and 1"),
        ({"overrides": ["model=lstm"]}, "Leave out"),
        ({"overrides": ["dataset.prediction=gpt"]}, "gpt"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(SecondguessError, match=message):
        label(LOG[["text"]], **({"ask": Reviewer(LOG["label"])} | arguments))


def untidy(kind, random, rows=300):
    """A file and its true labels."""
    texts = np.array([text for text, _ in toy.tickets(rows)])
    truth = answers = np.array([name for _, name in toy.tickets(rows)], object)
    if kind == "useless":
        truth = random.permutation(truth)
    elif kind == "confidently wrong":  # about rows that nothing tells from the others
        truth = np.where(random.random(rows) < 0.55, "login", truth)
    elif kind == "copies":
        chosen = random.zipf(1.5, rows) % rows
        texts, answers, truth = texts[chosen], answers[chosen], np.where(random.random(rows) < 0.2, "x", truth[chosen])
    else:
        truth = np.where(random.random(rows) < 0.4, "never said", truth)
    return pd.DataFrame({"text": texts, "prediction": answers, "confidence": 0.99}), truth


def redrawn(frame, truth, max_error=None, budget=None):
    """Everything before the draw is fixed, so only the draw and what follows are repeated."""

    def review(labelling, rows):
        labelling.progress.record += [LabelEntry(row, truth[row], "", len(labelling.progress.sheets)) for row in rows]
        labelling._count_votes()

    with begun(frame, LabelRequest(max_error, budget, assurance=0.8, classes=None, overrides=[]), None) as first:
        while len(rows := first.pending()) and not first.progress.check:
            review(first, rows.tolist())
    check = first.check
    for seed in range(100):
        progress = first.progress.model_copy(deep=True)
        progress.goal.seed = seed
        labelling = Labelling(first.source, progress, progress.goal, None)
        labelling.classes.among = lambda labels: []  # This only saves time.
        labelling._draw(np.array(check.order), check.answers, len(check.sample), 0)
        while len(rows := labelling.pending()):
            review(labelling, rows.tolist())
        yield labelling


@pytest.mark.parametrize("kind", ["useless", "confidently wrong", "copies", "a class that it never says"])
def test_the_promise_holds_and_is_nearly_used_up(kind):
    frame, truth = untidy(kind, np.random.default_rng(0))
    broken, covered = [], []
    for labelling in redrawn(frame, truth, max_error=0.1):
        order, size = labelling.check.order, len(labelling.check.sample)
        result = Result(labelling)
        broken.append(np.mean(np.array(result.labels) != truth) > 0.1)
        shares = np.array([np.mean(truth == name) for name in result.classes])
        covered += [*((result.shares.low <= shares + 1e-9) & (shares <= result.shares.high + 1e-9))]
    assert np.mean(broken) <= 0.2 + 2 * np.sqrt(0.16 / 100)
    assert np.mean(broken) > 0.05 or size == len(order) - 30
    assert np.mean(covered) >= 0.92


@pytest.mark.parametrize("kind", ["confidently wrong", "copies"])
def test_the_bound_of_a_budget_holds_and_is_nearly_used_up(kind):
    frame, truth = untidy(kind, np.random.default_rng(0))
    results = [Result(labelling) for labelling in redrawn(frame, truth, budget=120)]
    assert {result.sources.count("reviewed") for result in results} == {120}
    broken = np.mean([np.mean(np.array(result.labels) != truth) > result.max_error for result in results])
    assert 0.05 < broken <= 0.2 + 2 * np.sqrt(0.16 / 100)


@pytest.mark.parametrize("budget", [1, 2, 15, 200, 600, 9000])
def test_a_budget_is_kept(budget):
    done = label(LOG[["text"]], reviewer := Reviewer(LOG["label"]), budget=budget)
    assert len(reviewer.asked) == len(set(reviewer.asked)) == min(budget, 600)
    assert (done.frame["label"] != LOG["label"]).mean() <= done.max_error <= max(1 - budget / 600, 0)


def test_a_label_outside_the_classes_is_asked_once_more():
    truth = LOG["label"].str.upper().where(np.arange(600) % 20 > 0, "no idea")
    done = label(LOG[["text"]], reviewer := Reviewer(truth), classes=list(toy.TOPICS)).frame
    assert set(done["label"]) == {*toy.TOPICS, "?"}
    twice = {index for index in reviewer.asked if reviewer.asked.count(index) == 2}
    assert twice == set(done.index[done["label"] == "?"]) == {row for row in reviewer.asked if truth[row] == "no idea"}


def test_yesterdays_reviews_teach_and_its_models_labels_do_not(tmp_path):
    topics = {f"c{number}": f"a{number}a b{number}b" for number in range(40)}
    rows = pd.DataFrame(toy.tickets(1000, topics=topics), columns=["text", "label"])
    today = rows[:200]
    misleading = today.assign(label="never", source="model")
    pd.concat([rows[200:].assign(source="reviewed"), misleading]).to_csv(tmp_path / "done.csv", index=False)
    alone = Reviewer(rows["label"])
    label(today[["text"]], alone)
    taught = Reviewer(rows["label"])
    done = label(today[["text"]], taught, overrides=[f"dataset.train={tmp_path / 'done.csv'}"]).frame
    assert len(taught.asked) < 0.85 * len(alone.asked)
    assert len(done) == 200 and (done["label"] != today["label"]).sum() <= 10


@pytest.mark.parametrize("columns", [[], ["prediction"], ["prediction", "confidence"]])
def test_rows_to_learn_from_may_lack_the_answers(tmp_path, columns):
    toy.log(200, seed=1)[["text", "label", *columns]].to_csv(tmp_path / "old.csv", index=False)
    overrides = [f"dataset.train={tmp_path / 'old.csv'}", "dataset.confidence=confidence"]
    done = label(LOG.drop(columns="label"), Reviewer(LOG["label"]), overrides=overrides).frame
    assert (done["source"] == "model").mean() > 0.4 and (done["label"] != LOG["label"]).mean() <= 0.05


def test_leave_one_out_scores_are_those_of_a_refit():
    from sklearn.kernel_ridge import KernelRidge

    random = np.random.default_rng(0)
    points, targets = random.normal(size=(12, 4)), random.normal(size=(12, 2))
    residuals = learner._solve(points @ points.T, targets.astype(np.float32), 0.4)[1]
    for row in range(12):
        refit = KernelRidge(alpha=0.4).fit(np.delete(points, row, 0), np.delete(targets, row, 0))
        assert targets[row] - residuals[row] == pytest.approx(refit.predict(points[[row]])[0], abs=1e-3)


def test_a_file_past_the_limits_is_smoothed_in_blocks_and_learnt_from_a_sample(monkeypatch):
    monkeypatch.setattr(views, "BLOCK", 100)
    monkeypatch.setattr(learner, "MOST_TRAINED", 40)
    random = np.random.default_rng(0)
    classes = random.integers(0, 3, 300)
    made = views.views([sparse.csr_matrix(4 * np.eye(20)[classes] + random.normal(size=(300, 20)))])
    plain, smoothed = ((view @ view.T)[classes[:, None] == classes].mean() for view in made)
    assert smoothed > plain + 0.3
    probabilities = learner.Learner(made, np.arange(300), 3, []).probabilities(np.arange(100), classes[:150])
    assert np.mean(probabilities.argmax(1) == classes) > 0.95
