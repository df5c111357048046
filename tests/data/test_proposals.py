"""Each file is read rightly with the options that its first message proposes, and then nothing more is proposed."""

import json
import math

import exports
import numpy as np
import pytest
from exports import CLASSES, ROWS, each, first_message, in_file_order, json_lines, load, proposed, scores, table, told

from secondguess.classifiers.external import External

PAIRS = [row[:2] for row in ROWS]
NUMBER = CLASSES.index

FOR_RUNS = {
    "label studio.json": json.dumps(each(exports.label_studio)),
    "spacy.jsonl": json_lines(exports.spacy),
    "spacy of one key.jsonl": json_lines(lambda n, text, label, *_: {"text": text, "cats": {label: 1.0}}),
    "prodigy choice.jsonl": json_lines(exports.prodigy_choice),
    "at.txt": "".join(f"{text}@{label}\n" for text, label in PAIRS),
    "marks.txt": "".join(f"{text} +$+ {label}\n" for text, label in PAIRS),
    "spacy pairs.json": json.dumps([[text, {"cats": {one: one == label for one in CLASSES}}] for text, label in PAIRS]),
    "colons first.txt": "".join(f"{label} ::: {text}\n" for text, label in PAIRS),
    "tilde.csv": table("id,text,label", ((n, *row) for n, row in enumerate(PAIRS)), delimiter="~"),
    "no header.csv": table("", PAIRS),
    "odd names.csv": table("Nr.,Was gesagt wurde,Team's name", ((n, *row) for n, row in enumerate(PAIRS))),
    "excel unicode.txt": table("text,label", PAIRS, delimiter="\t").encode("utf-16"),
    "object label.csv": table("text,label", ((text, {"id": NUMBER(label), "name": label}) for text, label in PAIRS)),
}
FOR_AUDITS = {
    "label studio.json": FOR_RUNS["label studio.json"],
    "rasa parse.jsonl": json_lines(exports.rasa_parse),
    "rasa test.json": json.dumps(
        each(lambda n, t, label, a, p: {"text": t, "intent": label, "intent_prediction": {"name": a, "confidence": p}})
    ),
    "spacy.jsonl": FOR_RUNS["spacy.jsonl"],
    "openai batch.jsonl": json_lines(exports.openai_batch),
    "json cells.csv": table(
        "text,label,prediction", ((t, label, json.dumps({"label": a, "confidence": p})) for t, label, a, p in ROWS)
    ),
    "fenced.csv": table(
        "text,label,output",
        ((t, label, f'```json\n{{"team": "{a}", "why": "{t} at all", "score": {p}}}\n```') for t, label, a, p in ROWS),
    ),
    "printed pipeline.csv": table(
        "text,label,prediction", ((t, label, [{"label": a, "score": p}]) for t, label, a, p in ROWS)
    ),
    "label is the answer.csv": table("text,true_label,label,score", ROWS),
    "unknown names.csv": table("id,text,Y,Yhat (some model),confidence", ((n, *row) for n, row in enumerate(ROWS))),
    "topic first.csv": table(
        "text,topic,Y,prediction,confidence", each(lambda n, text, *rest: (text, ("web", "phone")[n % 2], *rest))
    ),
    "unseen confidence.csv": table("text,label,prediction,prediction_score", ROWS),
    "unseen scores.csv": table(
        "text,label,prediction," + ",".join(f"p_{name}" for name in CLASSES),
        ((t, label, a, *scores(a, p).values()) for t, label, a, p in ROWS),
    ),
    "a list of scores.csv": table("text,label,proba_all", ((t, y, [*scores(a, p).values()]) for t, y, a, p in ROWS)),
    "two models.csv": table(
        "text,label,llama_conf,llama_answer,gpt_answer,gpt_conf",
        each(lambda n, t, label, a, p: (t, label, 0.51 + n / 999, a if n % 2 else "login", a, p)),
    ),
    "numbered labels.csv": table("text,label,prediction,confidence", ((t, NUMBER(y), a, p) for t, y, a, p in ROWS)),
    "numbered answers.csv": table(
        "text,label,prediction,confidence", ((t, y, f"LABEL_{NUMBER(a)}", p) for t, y, a, p in ROWS)
    ),
    "one other name.csv": table(
        "text,label,prediction,confidence", ((t, y, a.replace("login", "sign-in, SSO"), p) for t, y, a, p in ROWS)
    ),
    "some sentences.csv": table(
        "text,label,prediction,confidence",
        each(lambda n, t, y, a, p: (t, y, a if n % 3 else f"The category is: {a}", p)),
    ),
    "all sentences.csv": table(
        "text,label,prediction,confidence", each(lambda n, t, y, a, p: (t, y, f"Ticket {n} is about **{a}**.", p))
    ),
}


def pasted(command, tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    options = proposed(message := first_message(command, path))
    assert options, message
    dataset = load(command, path, *options)
    assert not proposed(told(dataset)), options
    assert not [note for note in dataset.notes if note.kind == "warning" and "new to the model" not in note.text]
    rows = in_file_order(dataset)
    assert list(zip(rows.texts, rows.labels, strict=True)) == PAIRS
    return rows, options, message


@pytest.mark.parametrize("name", FOR_RUNS)
def test_a_run_with_what_is_proposed(tmp_path, name):
    message = pasted("run", tmp_path, name, FOR_RUNS[name])[2]
    assert ("#" in message) == (name == "no header.csv")


@pytest.mark.parametrize("name", FOR_AUDITS)
def test_an_audit_with_what_is_proposed(tmp_path, name):
    rows, options, _ = pasted("audit", tmp_path, name, FOR_AUDITS[name])
    model = External(extract="dataset.extract=true" in options).for_labels(CLASSES)
    model.fit_rows(rows)
    outputs = model.classify_rows(rows)
    assert outputs.answers == [row[2] for row in ROWS]
    assert outputs.posterior == pytest.approx([row[3] for row in ROWS])


def test_the_message_names_the_column_taken_and_the_one_that_matches(tmp_path):
    message = pasted("audit", tmp_path, "a.csv", FOR_AUDITS["topic first.csv"])[2]
    assert "'topic', taken for the labels" in message
    assert "The values of 'Y' match the answers" in message


@pytest.mark.parametrize(
    ("command", "header", "row"),
    [
        ("audit", "text,a,b", lambda n, text, label, answer, _: (text, label, answer)),
        ("audit", "text,label,channel", lambda n, text, label, *_: (text, label, "ab"[n % 2])),
        ("audit", "text,label,copy", lambda n, text, label, *_: (text, label, label)),
        ("audit", "text,label,prediction", lambda n, text, label, *_: (text, label, "xyz"[n % 3])),
        ("run", "text,team,channel", lambda n, text, label, *_: (text, label, "ab"[n % 2])),
    ],
)
def test_nothing_is_proposed_where_the_file_does_not_tell(tmp_path, command, header, row):
    (path := tmp_path / "a.csv").write_text(table(header, each(row)))
    message = first_message(command, path)
    assert "Its columns are 'text'" in message
    assert not proposed(message)


@pytest.mark.parametrize("words", [("low", "medium", "high"), ("Not sure", "Sure", "Very sure")])
def test_words_for_a_confidence_are_proposed_in_their_order(tmp_path, words):
    levels = np.digitize([row[3] for row in ROWS], np.quantile([row[3] for row in ROWS], [0.3, 0.6]))
    content = table("text,label,prediction,confidence", each(lambda n, *row: (*row[:3], words[levels[n]])))
    rows, options, _ = pasted("audit", tmp_path, "a.csv", content)
    assert options == [f"dataset.scale=[{','.join(words)}]"]
    assert rows.logged.confidence == pytest.approx((levels + 0.5) / 3)


def test_words_of_unknown_order_are_listed(tmp_path):
    rows = each(lambda n, *row: (*row[:3], ("très sûr", "bof")[n % 2]))
    (path := tmp_path / "a.csv").write_text(table("text,label,prediction,confidence", rows))
    assert "'bof', 'très sûr'. List them from low to high" in first_message("audit", path)
    found = in_file_order(load("audit", path, "dataset.scale=[bof,très sûr]")).logged.confidence
    assert found[:2].tolist() == [0.75, 0.25]


def test_a_score_that_may_be_anyones_is_named_but_not_proposed(tmp_path):
    (path := tmp_path / "a.csv").write_text(table("text,label,prediction,csat_score", ROWS))
    message = first_message("audit", path)
    assert "no confidence column was found" in message
    assert ("'csat_score'" in message, proposed(message)) == (True, [])


def test_a_ranking_is_an_object_of_scores(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(FOR_AUDITS["rasa parse.jsonl"])
    logged = in_file_order(load("audit", path, "dataset.label=expected", "dataset.scores=intent_ranking.")).logged
    assert dict(zip(logged.classes, logged.scores[5], strict=True)) == scores(*ROWS[5][2:])


def test_rasas_training_file_needs_no_option(tmp_path):
    examples = [{"text": text, "intent": label, "entities": []} for text, label in PAIRS]
    data = {"common_examples": examples, "regex_features": [], "entity_synonyms": [{"value": "a", "synonyms": ["b"]}]}
    (path := tmp_path / "a.json").write_text(json.dumps({"rasa_nlu_data": data}))
    assert in_file_order(load("run", path)).labels == [label for _, label in PAIRS]


def test_nested_texts_are_proposed_by_their_paths(tmp_path):
    def record(n, text, label, *_):
        return {"data": {"subject": f"about {label} {n}", "text": text}, "meta": {"user_id": n // 4}, "label": label}

    (path := tmp_path / "a.jsonl").write_text(json_lines(record))
    options = proposed(first_message("run", path, "dataset.text=data.text"))
    assert options == ["dataset.text=[data.subject,data.text]"]
    rows = in_file_order(load("run", path, *options, "dataset.group=meta.user_id"))
    assert (rows.texts[0], len(set(rows.groups))) == (f"about {PAIRS[0][1]} 0\n{PAIRS[0][0]}", math.ceil(len(ROWS) / 4))
