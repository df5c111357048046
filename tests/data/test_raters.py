"""Labels that are more than one cell: raters' votes, several questions, one-hot columns, and a person's verdict."""

import json

import pytest
from exports import CLASSES, ROWS, first_message, in_file_order, json_lines, load, proposed, table, told

import secondguess

PAIRS = [row[:2] for row in ROWS]
STUDIO = "dataset.text=data.text", "dataset.label=annotations.0.result.0.value.choices"


def votes(n, label):
    """In 24 of the 120 rows, one of three raters differs."""
    return [CLASSES[CLASSES.index(label) - 1] if n % 5 == 0 and n % 3 == rater else label for rater in range(3)]


def choice(question, answer):
    return {"from_name": question, "to_name": "text", "type": "choices", "value": {"choices": [answer]}}


def annotated(n, text, label, *_):
    skipped = [{"was_cancelled": True, "result": [choice("topic", "login")][: n % 20]}] if n % 10 == 0 else []
    given = [{"was_cancelled": False, "result": [choice("topic", vote)]} for vote in votes(n, label)]
    return {"id": n, "data": {"text": text}, "annotations": skipped + given}


def asked_twice(n, text, label, *_):
    results = [[choice("urgency", ("low", "high")[n % 2]), choice("topic", vote)] for vote in votes(n, label)]
    return {"data": {"text": text}, "annotations": [{"result": pair[:: 1 if n % 3 else -1]} for pair in results]}


def voted(record):
    return json_lines(lambda n, text, label, *_: {"text": text} | record(votes(n, label)))


def columns(header, cells):
    return table(header, ((text, *cells(n, label)) for n, (text, label) in enumerate(PAIRS)))


def pairs(dataset):
    rows = in_file_order(dataset)
    return list(zip(rows.texts, rows.labels, strict=True))


VOTES = {
    "columns.csv": columns("text,rater_1,rater_2,rater_3", votes),
    "names.csv": columns("text,channel,Ann,Bo,Cy", lambda n, label: ("ab"[n % 2], *votes(n, label))),
    "printed list.csv": columns("text,label", lambda n, label: [votes(n, label)]),
    "list.jsonl": voted(lambda given: {"votes": given}),
    "object.jsonl": voted(lambda given: {"votes": dict(zip(("ann", "bo", "cy"), given, strict=True))}),
    "argilla.jsonl": voted(lambda given: {"responses": {"label": [{"value": vote} for vote in given]}}),
    "flat argilla.jsonl": voted(lambda given: {"label.responses": given}),
    "label studio.jsonl": json_lines(annotated),
    "two questions.jsonl": json_lines(asked_twice),
}


@pytest.mark.parametrize("name", VOTES)
def test_the_label_is_the_majority_of_the_votes(write, name):
    path = write(VOTES[name], name)
    dataset = load("run", path, *proposed(first_message("run", path)))
    assert pairs(dataset) == PAIRS
    assert in_file_order(dataset).votes == [tuple(votes(n, label)) for n, (_, label) in enumerate(PAIRS)]
    assert "disagree on 24 of the 120 rows" in told(dataset)
    assert dataset.schema.rater_error == pytest.approx(24 / (96 * 3 + 24))  # Beside a dissenter, the others tie.
    assert not proposed(told(dataset))


def test_a_tie_is_no_label_and_an_empty_cell_no_vote(write):
    more = [("tied", "login", "billing", ""), ("alone", "", "", "login"), ("spelt", "billing", "Login", "login")]
    dataset = load("run", write(VOTES["columns.csv"] + table("", more)), "dataset.label=[rater_1,rater_2,rater_3]")
    assert (pairs(dataset)[120:], dataset.unlabelled.texts) == ([("alone", "login"), ("spelt", "login")], ["tied"])
    assert "26 of the 122 rows" in told(dataset)
    assert load("run", write(table("text,label", PAIRS))).schema.rater_error is None


def test_a_missing_vote_as_r_writes_it(write):
    path = write(columns("text,a,b,c", lambda n, label: ("NA", label, "NA")))
    message = first_message("run", path, "dataset.label=[a,b,c]")
    assert pairs(load("run", path, "dataset.label=[a,b,c]", *proposed(message))) == PAIRS


def test_a_later_file_may_have_fewer_raters_or_a_plain_label(write, train):
    main = write(VOTES["columns.csv"])
    model = secondguess.load(train("dataset.label=[rater_1,rater_2,rater_3]", "model=lexical", file=main, small=False))
    texts, labels = ["parcel late again", "invoice twice again"], ["delivery", "login"]
    plain = model.evaluate({"text": texts, "label": labels})
    assert model.evaluate({"text": texts, "rater_3": labels, "rater_1": labels})["accuracy"] == plain["accuracy"]
    assert "no 'rater_4' column" in first_message("run", main, "dataset.label=[rater_1,rater_4]")


def test_the_first_annotation_alone_gets_a_note(write):
    message = first_message("run", write(VOTES["label studio.jsonl"], "a.jsonl"), *STUDIO)
    assert proposed(message) == ["dataset.label=annotations.*.result.0.value.choices"]


def test_two_questions_are_not_mixed(write):
    message = first_message("run", write(VOTES["two questions.jsonl"], "a.jsonl"), *STUDIO)
    assert "mixes the answers to 'topic', 'urgency'" in message
    assert proposed(message) == ["dataset.label=annotations.0.result.from_name:topic.value.choices"]


def test_raters_are_not_taken_for_a_model(write):
    rows = ((text, *votes(n, label), answer) for n, (text, label, answer, _) in enumerate(ROWS))
    path = write(table("text,rater_1,rater_2,rater_3,gpt", rows))
    options = proposed(first_message("audit", path))
    assert options == ["dataset.label=[rater_1,rater_2,rater_3]", "dataset.prediction=gpt"]
    assert not proposed(first_message("audit", write(VOTES["columns.csv"], "b.csv"), options[0]))


ONE_HOT = "text," + ",".join(f"topic_{name}" for name in CLASSES)


@pytest.mark.parametrize(("off", "on"), [(0, 1), (False, True), ("", "x"), (0.0, 1.0)])
@pytest.mark.parametrize("header", [ONE_HOT, ONE_HOT.replace("topic_", "")])
def test_a_column_for_each_class(write, header, off, on):
    path = write(columns(header, lambda n, label: [on if name == label else off for name in CLASSES]))
    assert pairs(load("run", path, *proposed(first_message("run", path)))) == PAIRS


@pytest.mark.parametrize(
    ("header", "cells", "combined"),
    [
        ("text,label", ["billing#login"], "billing#login"),
        ("text,label", ["billing, login"], "billing, login"),
        ("text,label", [["login", "billing"]], "billing+login"),
        (ONE_HOT, [1, 0, 1], "billing+login"),
    ],
)
def test_several_labels_are_refused_or_combined(write, header, cells, combined):
    is_hot = header == ONE_HOT
    content = columns(header, lambda n, label: [int(name == label) for name in CLASSES] if is_hot else [label])
    path = write(content + table("", [("both", *cells)]))
    options = [f"dataset.one_hot=[{header.removeprefix('text,')}]"] if is_hot else []
    message = first_message("run", path, *options)
    assert "A text takes one label" in message
    assert pairs(load("run", path, *options, *proposed(message))) == [*PAIRS, ("both", combined)]


JUDGED = json_lines(lambda n, text, label, *_: {"text": text, "label": label, "answer": "accept"}) + json_lines(
    lambda n, text, *_: {"text": f"{text} again", "label": "login", "answer": ("reject", "ignore")[n % 2]}
)


def test_rejected_rows_are_left_out(write, cli, run):
    dataset = load("run", path := write(JUDGED, "a.jsonl"))
    assert pairs(dataset) == PAIRS
    assert "'dataset.where={answer:[accept,reject,ignore]}'" in told(dataset)
    assert len(pairs(load("run", path, "dataset.where={answer:[accept,reject,ignore]}"))) == 240
    accepted = write("".join(JUDGED.splitlines(keepends=True)[:120]), "b.jsonl")
    whole, part = (json.loads(cli("evaluate", run, file, "--json").out) for file in (path, accepted))
    assert (whole["rows"], whole["accuracy"]) == (part["rows"], part["accuracy"])


def test_a_rejected_answer_with_its_correction_stays(write):
    rows = [(text, label, answer, "accept" if label == answer else "reject") for text, label, answer, _ in ROWS]
    assert pairs(load("audit", write(table("text,label,prediction,review", rows)))) == PAIRS


def test_a_mostly_empty_column_is_not_guessed_for_the_labels(write):
    content = columns("text,target,is_bill", lambda n, label: ("" if n % 3 else label, int(label == "billing")))
    message = first_message("run", write(content))
    assert "'target' is empty in 80 of 120 rows, unlike 'is_bill'" in message
    assert len(pairs(load("run", write(content), "dataset.label=target"))) == 40
    assert len(pairs(load("run", write(content.replace("target", "label", 1))))) == 40


@pytest.mark.parametrize("name", ["agent", "lang", "label"])
def test_a_file_without_labels_points_to_label(write, name):
    cells = {"agent": lambda n, label: ["ab"[n % 2]], "lang": lambda n, label: [label], "label": lambda n, label: [""]}
    message = first_message("run", write(columns(f"text,{name}", cells[name])))
    assert "`secondguess label`" in message
    assert not proposed(message)


def test_of_two_texts_the_one_that_tells_the_label_is_proposed(write):
    rows = [(f"{'a long remark ' * 9}{n}", text, label) for n, (text, label) in enumerate(PAIRS)]
    message = first_message("run", write(table("before,now,label", rows)))
    assert "text in 'now', 'before'" in message
    assert proposed(message) == ["dataset.text=now"]
