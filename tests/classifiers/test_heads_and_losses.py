import math
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import toy

import secondguess
from secondguess import SecondguessError
from secondguess.classifiers.base import Classifier
from secondguess.classifiers.heads import Cosine, Linear
from secondguess.classifiers.losses import CrossEntropy, Focal, Loss, Smoothed
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.store.files import read_json, write_json
from secondguess.store.migrate import parts
from secondguess.store.runs import Run

SAVED = Path(__file__).parents[1] / "saved"
SCORES, LABELS = torch.tensor([[0.5, 0.25, 0.25]] * 2).log() + 3, torch.tensor([0, 2])


@pytest.mark.parametrize(
    ("loss", "bits"),
    [(CrossEntropy(), [1, 2]), (Focal(), [1 / 4, 2 * 9 / 16]), (Smoothed(smoothing=0.3), [0.7 + 0.5, 1.4 + 0.5])],
)
def test_the_losses_by_hand(loss, bits):
    losses, correct = loss.loss_and_correct(SCORES, LABELS)
    assert (losses / math.log(2)).tolist() == pytest.approx(bits, rel=1e-5)
    assert correct.tolist() == [True, False]


def test_a_loss_that_averages_gets_a_message():
    class Averaged(Loss):
        def per_example(self, scores, labels):
            return scores.mean()

    with pytest.raises(SecondguessError, match="one loss for each"):
        Averaged().loss_and_correct(SCORES, LABELS)


def test_the_cosine_head_by_hand():
    layer = Cosine(scale=10).build(2, 2)
    layer.weight.data = torch.tensor([[2.0, 0], [-4, 3]])
    assert layer(torch.tensor([[3.0, 4]]))[0].tolist() == pytest.approx([6, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("overrides", "head", "loss"),
    [
        ("", Linear(), CrossEntropy()),
        ("model=bilstm head=cosine head.scale=8 loss=focal loss.gamma=1", Cosine(scale=8), Focal(gamma=1)),
        ("model=transformer head.scale=30", Cosine(scale=30), CrossEntropy()),
        ("experiment=strongest head=linear loss=smoothed", Linear(), Smoothed()),
    ],
)
def test_the_groups_reach_the_model(overrides, head, loss):
    config = composed(*overrides.split())
    for name, part in {"head": head, "loss": loss}.items():
        assert name not in config
        assert config["model"][name] == {"_target_": f"{part.__module__}.{type(part).__name__}", **part.model_dump()}


def test_the_loss_changes_training(few_tickets, tmp_path):
    recipes = ["loss=focal", "", "loss=smoothed"]
    found = [toy.weights(toy.jobs(few_tickets, tmp_path, "trainer.max_epochs=1", *one.split())[0]) for one in recipes]
    assert len(set(found)) == 3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("+model.focal_gamma=2", "focal_gamma"),
        ("model=lexical loss=focal", "none to choose"),
        ("model=pointer_generator dataset=disfl_qa +head=cosine", "no such key"),
        ("loss=focal loss.gamma=-1", r"loss\.gamma=-1"),
    ],
)
def test_what_cannot_apply_is_refused(overrides, message):
    with pytest.raises(SecondguessError, match=message):
        build_experiment(composed(*overrides.split()))


@pytest.mark.parametrize("recipe", ["head=cosine loss=focal", "model._target_=toy.PooledEnsemble model=bilstm"])
def test_a_loaded_run_repeats_its_confidences_in_any_batch(train, few_tickets, recipe):
    folder = train(*recipe.split(), "features=paper", "mc.passes=5", "dataset.certify=0", file=few_tickets)
    saved, model = pd.read_parquet(folder / "predictions.parquet"), secondguess.load(folder)
    assert Run.open(folder).metrics["accuracy"] > 0.6
    for found in (model.predict(saved["text"]), [model.predict(text)[0] for text in saved["text"][:5]]):
        assert [one.confidence for one in found] == pytest.approx(saved["confidence"][: len(found)].tolist(), abs=1e-4)
    explanation = model.explain("refund my payment")
    assert explanation.prediction == "billing"
    assert explanation.posterior[-1] > 0.6
    assert explanation.final["epistemic"] > 0


@pytest.mark.parametrize(
    ("run", "second_name", "head", "loss"),
    [
        ("format_2/fused", {"focal_gamma": 0.0}, Linear(), CrossEntropy()),
        ("format_2/fused", {"focal_gamma": 3.0}, Linear(), Focal(gamma=3)),
        ("format_3/cosine", {"focal_gamma": 0.0}, Cosine(), Focal()),
        ("format_3/cosine", {"focal_gamma": 3.0}, Cosine(), Focal(gamma=3)),
        ("format_2/transformer", {"scale": 7.0}, Cosine(scale=7), CrossEntropy()),
        ("format_2/transformer", {"scale": 7.0, "head": None}, Cosine(scale=7), CrossEntropy()),
    ],
)
def test_an_old_runs_second_names_become_its_head_and_loss(tmp_path, run, second_name, head, loss):
    described = Path(shutil.copy(SAVED / run / "model/component.json", tmp_path))
    write_json(described, read_json(described) | second_name)
    model = Classifier.described_in(tmp_path)
    assert (model.head, model.loss) == (head, loss)

    node = parts.model_node(read_json(SAVED / run / "manifest.json")["config"]["model"] | second_name)
    assert not {"focal_gamma", "scale"} & node.keys()
    for name, part in {"head": head, "loss": loss}.items():
        assert node[name] == {"_target_": f"{part.__module__}.{type(part).__name__}", **part.model_dump()}


def test_an_old_transformer_keeps_the_gradient_features_that_its_calibrator_knows(tmp_path):
    old = Classifier.described_in(SAVED / "format_2/transformer/model")
    write_json(tmp_path / "component.json", type(old)().describe())
    assert (old.gradients, Classifier.described_in(tmp_path).gradients) == ("linear", "all")
