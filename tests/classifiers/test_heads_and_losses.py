import math

import pandas as pd
import pytest
import torch
import toy

import secondguess
from secondguess import SecondguessError
from secondguess.classifiers.heads import Cosine, Linear
from secondguess.classifiers.losses import CrossEntropy, Focal, Loss, Smoothed
from secondguess.classifiers.recurrent.network import ClassifierNetwork
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.store.runs import Run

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


def test_a_subclass_that_overrides_the_loss_by_its_earlier_name_is_trained_by_it():
    class Earlier(ClassifierNetwork):
        def assess(self, batch):
            return "its own"

    assert Earlier(toy.network("lstm").design, 20, 4).loss_and_correct({}) == "its own"


@pytest.mark.parametrize(
    ("overrides", "head", "loss"),
    [
        ("", Linear(), CrossEntropy()),
        ("model=bilstm head=cosine head.scale=8 loss=focal loss.gamma=1", Cosine(scale=8), Focal(gamma=1)),
        ("model=transformer model.scale=30", Cosine(scale=30), CrossEntropy()),
        ("experiment=strongest head=linear loss=smoothed", Linear(), Smoothed()),
    ],
)
def test_the_groups_reach_the_model(overrides, head, loss):
    config = composed(*overrides.split())
    for name, part in {"head": head, "loss": loss}.items():
        assert name not in config
        assert config["model"][name] == {"_target_": f"{part.__module__}.{type(part).__name__}", **part.model_dump()}


def test_the_loss_changes_training_and_focal_gamma_is_short_for_it(few_tickets, tmp_path):
    recipes = ["loss=focal", "model.focal_gamma=2", "loss=focal loss.gamma=5 model.focal_gamma=2", "", "loss=smoothed"]
    found = [toy.weights(toy.jobs(few_tickets, tmp_path, "trainer.max_epochs=1", *one.split())[0]) for one in recipes]
    assert found[0] == found[1] == found[2]
    assert len(set(found)) == 3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("loss=smoothed model.focal_gamma=2", "Drop one"),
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
