import copy
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import toy
from torch import nn
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerFast

import secondguess
from secondguess import SecondguessError
from secondguess.classifiers import moments
from secondguess.classifiers.heads import Cosine, Head
from secondguess.classifiers.sampling import Sampling
from secondguess.classifiers.transformer.ensemble import TransformerEnsemble
from secondguess.classifiers.transformer.network import TransformerNetwork
from secondguess.classifiers.transformer.passes import SeededDropout
from secondguess.data.rows import Rows
from secondguess.data.tokens import Tokenizer
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.training import plan_members
from secondguess.store.cache import Cache
from secondguess.training.fit import train as train_member
from secondguess.training.job import WEIGHTS
from secondguess.training.member import MemberModule

ROWS = pd.DataFrame(toy.tickets(48), columns=["text", "label"])
TEXTS = ["refunds for my parcel please!", "", "password password locked", "why is the invoice still not paid today"]
FAMILIES = {"bert": {}, "roberta": {}, "mpnet": {}, "distilbert": {"hidden_dim": 8}, "albert": {"embedding_size": 8}}
OTHER_FAMILIES = {
    "gpt2": {},  # Conv1D layers
    "qwen3": {"num_key_value_heads": 2, "head_dim": 8},  # RMS norms
    "deberta-v2": {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]},
}
PASSES = Sampling(passes=4)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tiny.transformer(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def untuned():
    """One member, as it is before its first step."""

    def make(folder, keep="first", ensemble=TransformerEnsemble, **settings):
        model = ensemble(name=str(folder), **settings).for_labels(sorted(toy.TOPICS))
        model.prepare(Tokenizer(keep=keep), [], [])
        examples, random = model.examples(ROWS["text"], ROWS["label"]), np.random.default_rng(0)
        network = model.build(classes=3)
        network.before_training(examples, random)
        network.after_training(examples, random)
        return model.with_networks([model.trained(network.state_dict(), classes=3)])

    return make


@pytest.fixture(scope="module", params=FAMILIES)
def model(request, untuned, tmp_path_factory):
    return untuned(tiny.transformer(tmp_path_factory.mktemp("model"), request.param, **FAMILIES[request.param]))


def test_scores_are_cosines_with_the_class_means_of_the_librarys_own_vectors(bert, untuned):
    encoder, tokenizer = AutoModel.from_pretrained(bert), AutoTokenizer.from_pretrained(bert)

    def unit(vectors):
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    def embed(texts):
        states = [encoder(**tokenizer(text, return_tensors="pt")).last_hidden_state for text in texts]
        return unit(np.array([one[0].mean(0).tolist() for one in states]))

    model, few = untuned(bert), ROWS.groupby("label").head(5)
    network = model.networks[0]
    network.before_training(model.examples(few["text"], few["label"]), np.random.default_rng(0))
    network.eval()
    new, outputs = embed(TEXTS), model.classify(TEXTS)
    logits = 20 * new @ unit(np.array([embed(rows["text"]).mean(0) for _, rows in few.groupby("label")])).T
    energy = np.log(np.exp(logits).sum(1))
    assert model.embed(TEXTS) == pytest.approx(new, abs=1e-5)
    assert outputs.log_probabilities == pytest.approx(logits - energy[:, None], abs=1e-4)
    assert outputs.typicality["energy"] == pytest.approx(energy, abs=1e-4)
    nearest = np.sort(new @ embed(ROWS["text"]).T)[:, -3:]
    assert outputs.typicality["similarity"] == pytest.approx(nearest.mean(1), abs=1e-5)


def assert_gradients_equal_autograd(model, covered):
    """In float64, a text at a time. `covered` picks the encoder's parameters."""
    found = model.classify_with_gradients(TEXTS).signals
    network = copy.deepcopy(model.networks[0]).double().requires_grad_()
    head, table = nn.functional.normalize(network.output.weight), network.encoder.get_input_embeddings().weight
    parameters = [parameter for parameter in covered(network.encoder) if parameter is not table]
    for row, ids in enumerate(model.encode(TEXTS)):
        scores = 20 * network.unit_vectors(torch.tensor(ids)[None].long()) @ head.T
        loss = nn.functional.cross_entropy(scores, scores.argmax(1))
        words, *others = torch.autograd.grad(loss, [table, head, *parameters], materialize_grads=True)
        expected = [
            value.item()
            for part in (torch.cat([gradient.flatten() for gradient in others]), words)
            for value in (part.max(), part.min(), part.mean(), part.var(correction=0), part.abs().sum())
        ]
        assert [found[name][row] for name in moments.NAMES] == pytest.approx(expected, rel=5e-4, abs=1e-7)


def test_gradient_features_cover_every_parameter(model):
    assert_gradients_equal_autograd(model, nn.Module.parameters)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
@pytest.mark.parametrize("family", OTHER_FAMILIES)
def test_gradient_features_cover_other_kinds_of_layer(untuned, tmp_path, family):
    folder = tiny.transformer(tmp_path, family, **OTHER_FAMILIES[family])
    assert_gradients_equal_autograd(untuned(folder), nn.Module.parameters)


def test_gradient_features_cover_only_the_linear_layers_on_request(model):
    def linear(encoder):
        return [weight for layer in encoder.modules() if isinstance(layer, nn.Linear) for weight in layer.parameters()]

    assert_gradients_equal_autograd(model.model_copy(update={"gradients": "linear"}), linear)


def test_a_texts_passes_depend_on_the_seed_and_not_on_its_batch(model):
    together = model.sample(TEXTS, PASSES, seed=0)
    assert (together.epistemic.sum(1) > 1e-6).all()
    assert not torch.allclose(together.score, model.sample(TEXTS, PASSES, seed=1).score, atol=1e-3)
    for row, text in enumerate(TEXTS):
        assert torch.allclose(model.sample([text], PASSES, seed=0).score[0], together.score[row], atol=1e-4)


def test_a_pass_drops_at_the_layers_rate_with_a_mask_for_each_layer():
    layer = torch.nn.Dropout(0.2).eval()
    with SeededDropout(0):
        first, second = layer(torch.ones(1, 100, 200)), layer(torch.ones(1, 100, 200))
    assert first.unique().tolist() == [0, 1.25]
    assert (first == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert (first + second == 0).float().mean() == pytest.approx(0.04, abs=0.01)


def test_pooling_and_bfloat16_sample_the_same_passes(bert, untuned):
    one, other = untuned(bert), untuned(bert, head=Cosine(scale=1e-9))
    both, alone = one.with_networks(one.networks + other.networks), one.sample(TEXTS, PASSES, 0).score
    assert torch.equal(both.sample(TEXTS, PASSES, 0).score, alone)
    assert torch.allclose(both.sample(TEXTS, Sampling(passes=4, pool=True), 0).score, alone / 2)
    assert 0 < (one.sample(TEXTS, Sampling(passes=4, precision="bfloat16"), 0).score - alone).abs().max() < 0.5


@pytest.mark.parametrize(
    ("text", "keep", "words", "prefixes"),
    [
        ("my refunds!", "first", ["my", "refunds", "!"], ["", "my", "my refunds", "my refunds!"]),
        ("my old refunds are late", "first", ["my", "old", "refunds"], ["", "my", "my old", "my old refunds"]),
        ("why my old refunds", "last", ["my", "old", "refunds"], ["", "my", "my old", "my old refunds"]),
        ("it's \ud800", "first", ["it's"], ["", "it's ?"]),
        ("  ", "first", [], [""]),
    ],
)
def test_each_prefix_of_the_words_that_it_reads_is_evaluated(bert, untuned, text, keep, words, prefixes):
    model = untuned(bert, keep, max_length=6)
    read, means = model.sample_prefixes(text, PASSES, 0)
    assert [text[word.start : word.end] for word in read] == words
    assert torch.allclose(means.score, model.sample(prefixes, PASSES, 0).score, atol=1e-4)


class Reversed(TransformerNetwork):
    def forward(self, ids):
        return super().forward(ids).flip(1)


class ReversedEnsemble(TransformerEnsemble):
    def build(self, **sizes):
        return Reversed(self, self.new_encoder(), **sizes)


def test_a_subclasss_forward_decides_the_answers_and_the_passes(bert, untuned):
    ours, theirs = untuned(bert), untuned(bert, ensemble=ReversedEnsemble)
    expected, found = ours.classify(TEXTS), theirs.classify(TEXTS)
    assert found.log_probabilities == pytest.approx(expected.log_probabilities[:, ::-1], abs=1e-5)
    assert found.typicality["similarity"] == pytest.approx(expected.typicality["similarity"])
    assert torch.allclose(theirs.sample(TEXTS, PASSES, 0).score, ours.sample(TEXTS, PASSES, 0).score.flip(1))


def test_a_head_of_ones_own_reads_the_mean_state_and_has_its_gradients_counted(bert, untuned):
    class Deep(Head):
        def build(self, features, classes):
            return nn.Sequential(nn.Linear(features, 7), nn.ReLU(inplace=True), nn.Linear(7, classes))

    model = untuned(bert, head=Deep())
    found, network = model.classify_with_gradients(TEXTS[:1]), model.networks[0].requires_grad_()
    ids = torch.tensor(model.encode(TEXTS[:1])[0])[None].long()
    scores = network.output(network.encoder(ids - 1).last_hidden_state.mean(1))
    assert found.log_probabilities == pytest.approx(scores.log_softmax(1).detach().numpy(), abs=1e-5)
    table = network.encoder.get_input_embeddings().weight
    others = [parameter for parameter in network.parameters() if parameter is not table]
    gradients = torch.autograd.grad(nn.functional.cross_entropy(scores, scores.argmax(1)), others)
    assert found.signals["grad_abs_sum"] == pytest.approx([sum(one.abs().sum().item() for one in gradients)], rel=1e-3)


def test_an_encoder_without_dropout_layers_gets_some(untuned, tmp_path, monkeypatch):
    folder = tiny.transformer(tmp_path, "qwen3", num_key_value_heads=2, head_dim=8)
    model = untuned(folder)
    assert (model.sample(TEXTS, PASSES, 0).epistemic.sum(1) > 1e-6).all()
    network, ids = pickle.loads(pickle.dumps(model.networks[0])), torch.tensor([[5, 9, 12]])  # as DDP sends it
    assert torch.equal(network(ids), network(ids))
    assert not torch.equal(network.train()(ids), network(ids))
    model.check()
    monkeypatch.setattr("secondguess.classifiers.transformer.network._set_dropout", lambda *_: None)
    with pytest.raises(SecondguessError, match=r"model\.dropout=0"):
        model.check()


def test_a_tokenizer_needs_no_padding_or_special_tokens(bert, untuned, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "bare")
    subwords = AutoTokenizer.from_pretrained(bert).backend_tokenizer
    subwords.post_processor = None
    PreTrainedTokenizerFast(tokenizer_object=subwords).save_pretrained(folder)
    model = untuned(folder)
    together = model.classify(TEXTS).log_probabilities
    assert together == pytest.approx(np.vstack([model.classify([text]).log_probabilities for text in TEXTS]), abs=1e-4)
    assert model.sample_prefixes("", PASSES, 0)[1].probability.tolist() == [pytest.approx([1 / 3] * 3)]


def test_a_special_token_in_a_text_is_text(bert, untuned):
    assert np.array_equal(*untuned(bert).examples(["[PAD]", "[ PAD ]"], ["login"] * 2).columns["ids"])


@pytest.mark.parametrize("dataset", ["rotten_tomatoes", "imdb", "hwu64"])
def test_a_datasets_defaults_for_the_rnns_leave_the_transformers_alone(bert, dataset):
    config = build_experiment(composed("model=transformer", f"dataset={dataset}", f"model.name={bert}")).trainer
    assert (config.learning_rate, config.max_epochs) == (1.2e-4, 3)
    assert config.model_copy(update={"batch_size": None}).rows_per_batch(10**6) == 32


def test_what_cannot_be_fine_tuned_is_refused_with_the_config(bert, tmp_path):
    bare = shutil.copytree(bert, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    torn = shutil.copytree(bert, tmp_path / "torn")
    (torn / "model.safetensors").write_bytes(b"torn")
    for name in ("nobody/misspelt", tmp_path / "missing", tmp_path, bare, torn):
        with pytest.raises(SecondguessError, match=f"Cannot load the model '{name}'"):
            build_experiment(composed("model=transformer", f"model.name={name}"))
    with pytest.raises(SecondguessError, match="is an encoder-decoder"):
        TransformerEnsemble(name=str(tiny.transformer(tmp_path / "t5", "t5"))).check()
    with pytest.raises(SecondguessError, match=r"Lower model\.max_length"):
        TransformerEnsemble(name=str(bert), max_length=600).check()


def member(name, cache):
    rows = Rows.of(ROWS)
    experiment = build_experiment(composed("model=transformer", f"model.name={name}", "trainer.accelerator=cpu"))
    return plan_members(experiment, experiment.model.for_labels(sorted(toy.TOPICS)), rows, rows, Cache(cache))[0]


def test_other_weights_under_the_same_name_are_another_member(tmp_path):
    keys = [member(tiny.transformer(tmp_path / "model", seed=seed), tmp_path).key for seed in (0, 0, 1)]
    assert keys[0] == keys[1] != keys[2]


def test_a_member_that_resumes_ends_with_the_same_weights(bert, tmp_path, monkeypatch):
    whole = member(bert, tmp_path / "whole")
    broken, start, epochs = replace(whole, cache=Cache(tmp_path / "broken")), MemberModule.on_train_epoch_start, []
    train_member(whole)

    def failing_once(self):
        epochs.append(self.current_epoch)
        if epochs == [0, 1]:
            raise MemoryError
        start(self)

    monkeypatch.setattr(MemberModule, "on_train_epoch_start", failing_once)
    with pytest.raises(MemoryError):
        train_member(broken)
    train_member(broken)
    assert epochs == [0, 1, 1, 2]
    assert (broken.entry.path / WEIGHTS).read_bytes() == (whole.entry.path / WEIGHTS).read_bytes()


def test_a_run_learns_explains_and_needs_nothing_outside_its_folder(cli, no_report, tmp_path):
    name, run = tiny.transformer(tmp_path / "my model", num_hidden_layers=1), tmp_path / "run"
    file = toy.write_csv(tmp_path / "tickets.csv", toy.tickets(600))
    small = ["trainer.learning_rate=0.01", "trainer.batch_size=32", "executor.workers=1", "mc.passes=3"]
    paper = ["features=paper", "ensemble.size=2", "head=linear", "loss=smoothed", "model.head_learning_rate=0.03"]
    cli("run", file, "model=transformer", f"model.name={name}", *small, *paper, f"hydra.run.dir={run}")
    shutil.rmtree(name)
    saved, loaded = pd.read_parquet(run / "predictions.parquet"), secondguess.load(run)
    assert saved["correct"].mean() > 0.6
    assert (saved[["mean_kl", "grad_var", "emb_grad_var", "mutual_information", "mahalanobis"]] > 0).all(axis=None)
    again = loaded.predict(saved["text"])
    assert [one.confidence for one in again] == pytest.approx(saved["confidence"].tolist(), abs=1e-4)
    explanation = loaded.explain("my refunds are late")
    assert [word.text for word in explanation.words] == ["my", "refunds", "are", "late"]
    assert explanation.path("total")[-1] == pytest.approx(explanation.final["total"])
    assert not [path for path in run.rglob("*") if path.suffix in (".bin", ".pt", ".pkl", ".ckpt")]
