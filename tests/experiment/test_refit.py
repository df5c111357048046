"""`refit=true` trains again on train and dev. Whatever is measured on dev must still come from the first models."""

from unittest.mock import Mock

import pandas as pd
import pytest
import toy

import secondguess
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.fit import fit
from secondguess.papers import study
from secondguess.store.cache import Cache
from secondguess.store.runs import Run

RARE = ("zebra quagga", "login")  # Only dev has these words.


def fitted(folder, dataset, *overrides):
    return fit(build_experiment(composed("model=lexical", *overrides)), dataset, Cache(folder))


def rows(pairs):
    return Rows.of(pd.DataFrame(pairs, columns=["text", "label"]))


def test_the_final_model_is_one_trained_on_train_and_dev_and_nothing_else(tmp_path):
    train, dev, test = toy.tickets(200), [*toy.tickets(100, seed=1), RARE], rows([*toy.tickets(50, seed=2), RARE])
    dataset = Dataset(rows(train), rows([*dev, ("a class of its own", "other")]), test)
    first, final = (fitted(tmp_path, dataset, f"refit={refit}").pipeline for refit in (False, True))
    joined = fitted(tmp_path, Dataset(rows(train + dev), rows(dev), test)).pipeline
    ((ours,), (theirs,)) = (one.classify(test).parts.values() for one in (final, joined))
    assert (ours.class_scores["score"] == theirs.class_scores["score"]).all()
    assert (first.score(test).eligible[-1], final.score(test).eligible[-1]) == (False, True)
    assert final.classify(test).answers[-1] == "login"


def test_dev_is_measured_as_without_a_refit_and_the_saved_model_is_the_tested_one(train, few_tickets):
    first, final = (Run.open(train(*more, file=few_tickets)) for more in ((), ("refit=true",)))
    assert "huq" in final.metrics["dev"]["confidence"]
    assert (final.metrics["dev"], final.metrics["dev_accuracy"]) == (
        first.metrics["dev"],
        first.metrics["dev_accuracy"],
    )
    assert (final.folder / "logs/curves.csv").read_text() == (first.folder / "logs/curves.csv").read_text()
    tested = final.predictions
    assert not tested["confidence"].equals(first.predictions["confidence"])
    again = secondguess.load(final.folder).predict_frame(tested[["text"]])
    assert again["confidence"].tolist() == pytest.approx(tested["confidence"].tolist(), abs=1e-4)


def test_a_refitted_member_shows_no_dev_accuracy(tmp_path, capsys):
    dataset = Dataset(*(rows(toy.tickets(60, seed=seed)) for seed in range(3)))
    overrides = *toy.SMALL, "model=gru", "features=agreement", "ensemble.size=1", "trainer.max_epochs=1", "refit=true"
    fit(build_experiment(composed(*overrides)), dataset, Cache(tmp_path))
    shown = capsys.readouterr().err
    assert "Trained member 0, dev accuracy" in shown
    assert "Trained refitted member 0 at epoch 1" in shown


def test_a_study_counts_the_words_of_dev_as_trained_on(tmp_path, monkeypatch):
    dataset = Dataset(rows(toy.tickets(60)), rows([*toy.tickets(60, seed=1), RARE]), rows(toy.tickets(10, seed=2)))
    module = Mock(fitted=fitted(tmp_path, dataset, "refit=true"), dataset=dataset, results={})
    monkeypatch.setattr(study, "run_study", run_study := Mock())
    monkeypatch.setattr(study, "study_section", Mock())
    study.Study.model_construct().evaluate(module)
    assert run_study.call_args.args[2].texts == dataset.train.texts + dataset.dev.texts


def test_a_frequent_duplicate_in_dev_no_longer_vouches_for_itself(tmp_path):
    frequent = [("parcel courier thanks", "delivery")] * 300
    held_out = rows([(f"{text} held", label) for text, label in toy.tickets(600, seed=2)])
    dataset = Dataset(rows(toy.tickets(400)), rows(toy.tickets(200, seed=1) + frequent), held_out, certify=held_out)
    new, accepted = rows(frequent[:1]), []
    for refit in (False, True):
        found = fitted(tmp_path, dataset, f"refit={refit}")
        accepted += found.certificate.at(0.2).accepts(found.pipeline.score(new)).tolist()
    assert accepted == [True, False]


@pytest.mark.parametrize(
    ("ablation", "refits"), [("seed=0", True), ("dataset.shots=5", False), ("dataset.label_noise=0.1", False)]
)
def test_a_recipes_refit_does_not_undo_an_ablation_of_the_training_rows(ablation, refits, capsys):
    assert build_experiment(composed(ablation) | {"refit": True}).refit == refits
    assert ("no refit" in capsys.readouterr().err) != refits


def test_a_refit_does_not_learn_from_the_test_rows_future(cli, no_report, tmp_path):
    """Only the dev rows of 2024 say what a zebra is, and only those of 2020 what a quagga is."""
    rare = {"2020": [("quagga", "delivery")] * 5, "2024": [("zebra", "login")] * 5}
    years = {"train": ["2019"], "dev": ["2020", "2024"], "test": ["2022"]}
    for seed, (split, own) in enumerate(years.items()):
        pairs = [(row, year) for year in own for row in toy.tickets(150, seed) + rare.get(year, [])]
        dated = [(*row, f"{year}-01-{1 + index % 28:02}") for index, (row, year) in enumerate(pairs)]
        toy.write_csv(tmp_path / f"{split}.csv", dated, ("text", "label", "date"))
    files = [tmp_path / "train.csv", f"dataset.dev={tmp_path / 'dev.csv'}", f"dataset.test={tmp_path / 'test.csv'}"]
    settings = ["dataset.time=date", "dataset.certify=0", "model=lexical", "refit=true"]
    assert "leaves out the 155 dev rows" in cli("run", *files, *settings, f"hydra.run.dir={tmp_path / 'run'}").err
    model = secondguess.load(tmp_path / "run")
    quagga, zebra = model.predict_proba(["quagga", "zebra"])
    assert quagga[model.labels.index("delivery")] > 0.6 > zebra[model.labels.index("login")]
