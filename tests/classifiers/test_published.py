"""A Hugging Face classifier as it is, against the library's own results."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import toy
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import secondguess
from secondguess import SecondguessError
from secondguess.classifiers import moments
from secondguess.classifiers.sampling import Sampling
from secondguess.classifiers.transformer.ensemble import TransformerEnsemble
from secondguess.classifiers.transformer.published import Pretrained
from secondguess.data.rows import Rows
from secondguess.data.tokens import Tokenizer
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.store.runs import Run

CLASSES = ["login", "billing", "delivery"]  # not in the alphabet's order
TEXTS = ["refunds for my parcel please!", "password password locked", "why is the invoice still not paid today"]
FAMILIES = {
    "bert": {},
    "roberta": {},
    "distilbert": {"hidden_dim": 8},
    "gpt2": {"pad_token_id": None},
    "llama": {"num_key_value_heads": 2},  # It has no dropout.
}
PASSES = Sampling(passes=3)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    return {family: tiny.classifier(root / family, family, CLASSES, **shape) for family, shape in FAMILIES.items()}


def fetched(folder, **settings):
    return Pretrained(name=str(folder), **settings).fetched()


def library_logits(folder, *texts):
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    return model(**tokenizer(*texts, return_tensors="pt")).logits[0].detach()


@pytest.mark.parametrize("family", FAMILIES)
def test_its_probabilities_are_the_pipelines(folders, family):
    model, texts = secondguess.load(f"hf:{folders[family]}"), [*TEXTS, "my [SEP] box [PAD]"]
    theirs = pipeline("text-classification", str(folders[family]))(texts, top_k=None)
    expected = [[{item["label"]: item["score"] for item in row}[name] for name in CLASSES] for row in theirs]
    assert model.labels == CLASSES
    assert model.predict_proba(texts) == pytest.approx(np.array(expected), abs=1e-5)
    found = model.predict([*texts, "", "refund " * 3000])[: len(texts)]
    assert [(row.label, row.confidence) for row in found] == [
        (row[0]["label"], pytest.approx(row[0]["score"], abs=1e-5)) for row in theirs
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_gradient_statistics_are_autograds_over_all_parameters(folders, family):
    found = fetched(folders[family]).classify_with_gradients(TEXTS).signals
    model = AutoModelForSequenceClassification.from_pretrained(folders[family]).double()
    tokenizer, table = AutoTokenizer.from_pretrained(folders[family]), model.get_input_embeddings().weight
    parameters = [parameter for parameter in model.parameters() if parameter is not table]
    for row, text in enumerate(TEXTS):
        logits = model(**tokenizer(text, return_tensors="pt")).logits
        words, *others = torch.autograd.grad(-logits.log_softmax(1).max(), [table, *parameters])
        expected = [
            value.item()
            for part in (torch.cat([gradient.flatten() for gradient in others]), words)
            for value in (part.max(), part.min(), part.mean(), part.var(correction=0), part.abs().sum())
        ]
        assert [found[name][row] for name in moments.NAMES] == pytest.approx(expected, rel=5e-4, abs=1e-7)


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2"])
def test_the_words_steps_add_up_to_the_whole(folders, family):
    found = secondguess.load(f"hf:{folders[family]}").explain(TEXTS[0], "login", passes=3)
    whole = fetched(folders[family]).sample([TEXTS[0]], PASSES, 0).quantities(0)[0]
    sums = [found.empty[name] + sum(getattr(word, name) for word in found.words) for name in found.final]
    assert sums == pytest.approx(whole.tolist(), abs=1e-5)
    assert found.final["epistemic"] > 1e-5


def test_a_causal_model_gives_every_true_prefix_in_one_sweep(folders):
    model, read = fetched(folders["gpt2"]), []
    alone = [model.sample([text, "why"], PASSES, 0).score[0] for text in ("", "my", "my refunds", "my refunds!")]
    table = model.members()[0].network.encoder.get_input_embeddings()
    table.register_forward_hook(lambda layer, ids, output: read.append(ids[0].numel()))
    assert torch.allclose(model.sample_prefixes("my refunds!", PASSES, 0)[1].score, torch.stack(alone), atol=1e-5)
    assert read == [4] * PASSES.passes


def test_the_head_drops_too(tmp_path):
    folder = tiny.classifier(tmp_path, hidden_dropout_prob=0.0, classifier_dropout=0.5)
    assert fetched(folder).sample(TEXTS, PASSES, 0).epistemic.sum(1).min() > 1e-5


def test_a_model_without_dropout_says_so_and_gets_relevance(folders):
    found = secondguess.load(f"hf:{folders['llama']}").explain("my refunds", "billing")
    first, second = (library_logits(folders["llama"], text)[1].item() for text in ("my", "my refunds"))
    assert [word.relevance for word in found.words] == pytest.approx([first, second - first], abs=1e-5)
    assert any("no dropout" in note for note in found.notes)


def test_the_members_are_passes_or_else_models(folders, tmp_path):
    rows = Rows.unlabelled(TEXTS)
    single = fetched(folders["bert"], passes=3)
    outputs = single.classify_rows(rows)
    assert np.exp(outputs.members).mean(0) == pytest.approx(single.sample(TEXTS, PASSES, 0).probability, abs=1e-6)
    assert outputs.log_probabilities == pytest.approx(single.classify(TEXTS).log_probabilities, abs=1e-6)

    other = tiny.classifier(tmp_path, "gpt2", [name.upper() for name in CLASSES[::-1]])
    config = composed("model=pretrained", f"model.name=[{folders['bert']},{other}]")
    both = build_experiment(config).model.fetched().classify_rows(rows)
    each = [library_logits(folders["bert"], TEXTS[0]).softmax(0), library_logits(other, TEXTS[0]).softmax(0).flip(0)]
    assert np.exp(both.members[:, 0]) == pytest.approx(np.stack(each), abs=1e-5)
    assert both.probabilities[0] == pytest.approx(np.mean(each, 0), abs=1e-5)


def test_what_is_no_classifier_is_refused_by_name(folders, tmp_path):
    refused = {
        "no trained classifier": tiny.transformer(tmp_path / "bare"),
        "encoder-decoder .t5": tiny.transformer(tmp_path / "t5", "t5"),
        "a number or several": tiny.classifier(tmp_path / "one", labels=["toxic"]),
        "several labels": tiny.classifier(tmp_path / "many", problem_type="multi_label_classification"),
        "Cannot load": tmp_path / "missing",
    }
    for cause, folder in refused.items():
        with pytest.raises(SecondguessError, match=cause) as error:
            secondguess.load(f"hf:{folder}")
        assert str(folder) in str(error.value)
    with pytest.raises(SecondguessError, match="need the same ones"):
        Pretrained(name=[str(folders["bert"]), str(tiny.classifier(tmp_path / "ab", labels="ab"))]).fetched()
    model = secondguess.load(f"hf:{folders['bert']}")
    for call in (lambda: model.predict(TEXTS, max_error=0.1), lambda: model.evaluate(TEXTS)):
        with pytest.raises(SecondguessError, match="secondguess audit FILE model=pretrained"):
            call()


def test_none_of_a_models_own_code_runs(folders, tmp_path):
    folder = shutil.copytree(folders["bert"], tmp_path / "model")
    (folder / "own.py").write_text("raise SystemExit('It ran.')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config | {"attn_implementation": "someone/kernel"}))
    assert secondguess.load(f"hf:{folder}").labels == CLASSES
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(SecondguessError, match="Cannot load"):
        secondguess.load(f"hf:{folder}")


def test_two_columns_are_a_pair(cli, folders, tmp_path):
    pairs = [("my refund", "is late\nagain"), ("help\nplease", "why"), ("", "late\nbox")]
    file = toy.write_csv(tmp_path / "pairs.csv", pairs, ["a", "b"])
    command = f"hf:{folders['bert']}", "--text", "[a,b]", "--json"
    found = [json.loads(line)["confidence"] for line in cli("predict", *command, file).out.splitlines()]
    expected = [library_logits(folders["bert"], *pair).softmax(0).max().item() for pair in pairs]
    assert found == pytest.approx(expected, abs=1e-5)
    explained = [json.loads(line) for line in cli("explain", *command, "--file", file).out.splitlines()]
    assert [row["confidence"] for row in explained] == pytest.approx(found, abs=1e-5)

    model = fetched(folders["bert"], pair=True)
    words, means = model.sample_prefixes("my refund\nis late", PASSES, 0)
    assert [word.text for word in words] == ["my", "refund", "is", "late"]
    prefixes = ["\n", "my\n", "my refund\n", "my refund\nis", "my refund\nis late"]
    assert torch.allclose(means.score, model.sample(prefixes, PASSES, 0).score, atol=1e-5)


def test_a_transformer_that_we_fine_tune_reads_pairs_too(folders):
    model = TransformerEnsemble(name=str(folders["bert"]), pair=None).for_data(CLASSES, text_columns=2)
    model.prepare(Tokenizer(), [], [])
    network = model.build(classes=3).eval()
    theirs = AutoTokenizer.from_pretrained(folders["bert"])("my refund", "is late", return_tensors="pt")
    expected = network.encoder(**theirs).last_hidden_state.sum(1).detach().numpy()
    assert network.infer(network.embed, model.encode(["my refund\nis late"])) == pytest.approx(expected, abs=1e-5)


def test_an_audit_needs_no_answers_and_keeps_the_weights_that_it_certified(cli, no_report, tmp_path):
    name, run = tiny.classifier(tmp_path / "model", labels=["LOGIN", "LABEL_1", "delivery"]), tmp_path / "run"
    file = toy.write_csv(tmp_path / "tickets.csv", toy.tickets(150))
    audit = "audit", file, "model=pretrained", f"model.name={name}", "mc.passes=2", f"hydra.run.dir={run}"
    assert "dataset.rename='{billing:LABEL_1}'" in cli(*audit, fails=True).err
    assert not run.exists()
    assert cli(*audit, "dataset.rename={LABEL_1:billing}").err.count("Scoring") == 1
    finished = Run.open(run)
    saved = finished.predictions
    theirs = secondguess.load(f"hf:{name}").predict_proba(saved["text"])
    assert saved["prediction"].tolist() == [CLASSES[index] for index in theirs.argmax(1)]
    assert saved["baseline"].tolist() == pytest.approx(theirs.max(1), abs=1e-5)
    assert (saved[["mean_kl", "grad_var", "entropy", "mutual_information", "mahalanobis"]] > 0).all(axis=None)
    assert {"huq", "neighbours", "mc_dropout"} < set(finished.metrics["confidence"])
    assert "guarantee" in finished.metrics

    tiny.classifier(name, labels=CLASSES, seed=1)
    later = secondguess.load(run)
    again = later.predict_frame(saved["text"])
    assert again["confidence"].tolist() == pytest.approx(saved["confidence"].tolist(), abs=1e-4)
    assert "suggestion" not in again
    assert not [path for path in run.rglob("*.json") if str(tmp_path) in path.read_text()]
    assert later.explain("my refund").final["epistemic"] > 0
    assert not [path for path in run.rglob("*") if path.suffix in (".bin", ".pt", ".pkl")]


def test_an_audit_of_a_model_without_dropout_or_one_of_the_classes(no_report, tmp_path):
    name = tiny.classifier(tmp_path / "model", "llama", CLASSES[:2], num_key_value_heads=2)
    frame = pd.DataFrame(toy.tickets(90), columns=["text", "label"])
    overrides = ["model=pretrained", f"model.name={name}", "opinions=lexical", "features=agreement"]
    model = secondguess.audit(frame, output=tmp_path / "run", overrides=overrides)
    notes = " ".join(Run.open(tmp_path / "run").manifest["notes"])
    assert "no dropout" in notes
    assert "no class 'delivery'" in notes
    assert [row.suggestion for row in model.predict(["refund invoice", "password locked"])] == ["billing", "login"]
