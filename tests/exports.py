"""The same rows as other tools write them, and a user who pastes what a message proposes."""

import csv
import io
import json
import math
import shlex

import toy
from hydra.core.override_parser.overrides_parser import OverridesParser

from secondguess import SecondguessError
from secondguess.data.logs import Log
from secondguess.data.rows import Rows
from secondguess.data.user import UserFiles
from secondguess.experiment.overrides import to_overrides

LOG = toy.log(120).round(4)
ROWS = list(LOG[["text", "label", "prediction", "confidence"]].itertuples(index=False, name=None))
CLASSES = sorted(toy.TOPICS)


def table(header, rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([header.split(","), *rows] if header else rows)
    return file.getvalue()


def each(record):
    """`record(n, text, label, answer, confidence)` for every row."""
    return [record(n, *row) for n, row in enumerate(ROWS)]


def json_lines(record):
    return "".join(json.dumps(one) + "\n" for one in each(record))


def scores(answer, confidence):
    return {name: confidence if name == answer else round((1 - confidence) / 2, 5) for name in CLASSES}


def proposed(message):
    return [word for line in message.splitlines() if line.startswith("  ") for word in shlex.split(line)]


def load(command, path, *options):
    """Through Hydra's grammar, but without composing a config, which would take most of the time."""
    parsed = OverridesParser.create().parse_overrides(to_overrides([str(path), *options])[1:])
    settings = {one.key_or_group.removeprefix("dataset."): one.value() for one in parsed}
    return (Log if command == "audit" else UserFiles)(name="file", **settings).load("classification")


def told(dataset):
    return "\n".join(map(str, dataset.notes))


def first_message(command, path, *options):
    try:
        return told(load(command, path, *options))
    except SecondguessError as error:
        return str(error)


def in_file_order(dataset):
    rows = Rows.join([dataset.train, dataset.dev, dataset.certify, dataset.test])
    return rows.take(rows.columns["line"].argsort())


def _result(label):
    return [
        {
            "value": {"choices": [label]},
            "id": "a1",
            "from_name": "team",
            "to_name": "text",
            "type": "choices",
            "origin": ("manual", "prediction")[len(label) % 2],
        }
    ]


def label_studio(n, text, label, answer, confidence):
    when = f"2024-03-{1 + n % 28:02}T10:{n % 60:02}:00.000000Z"
    annotation = {"id": 900 + n, "completed_by": 1 + n % 3, "result": _result(label), "was_cancelled": False}
    annotation |= {"ground_truth": n % 7 == 0, "created_at": when, "lead_time": 1.5 + n / 7, "prediction": {}}
    prediction = {"id": n, "model_version": "v2", "score": confidence, "result": _result(answer)}
    return {
        "id": n,
        "annotations": [annotation] * (1 + (n % 9 == 0)),
        "file_upload": "a1b2-tickets.csv",
        "drafts": [],
        "predictions": [prediction],
        "data": {"text": text},
        "meta": {},
        "created_at": when,
        "total_annotations": 1 + (n % 9 == 0),
        "updated_by": 1 + n % 2,
    }


def rasa_parse(n, text, label, answer, confidence):
    ranking = sorted(scores(answer, confidence).items(), key=lambda pair: pair[0] != answer)
    ranking = [{"id": 1000 * CLASSES.index(name), "name": name, "confidence": score} for name, score in ranking]
    return {"text": text, "intent": ranking[0], "entities": [], "intent_ranking": ranking, "expected": label}


def spacy(n, text, label, answer, confidence):
    return {"text": text, "cats": {name: float(name == label) for name in CLASSES}, "pred": scores(answer, confidence)}


def prodigy_choice(n, text, label, answer, confidence):
    options = [{"id": name, "text": f"a ticket about {name}"} for name in CLASSES]
    task = {"text": text, "options": options, "_input_hash": n * 7919, "_view_id": "choice", "accept": [label]}
    return task | {"answer": "accept", "_timestamp": 1700000000 + n, "_annotator_id": f"tickets-{'ab'[n % 2]}"}


def openai_batch(n, text, label, answer, confidence):
    token = {"token": answer[:3], "logprob": math.log(confidence), "bytes": [*answer[:3].encode()], "top_logprobs": []}
    message = {"role": "assistant", "content": answer, "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": {"content": [token]}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 20 + len(text.split()), "completion_tokens": len(answer) // 3}
    body = {"id": f"chatcmpl-{n}", "created": 1711652795, "model": "gpt-4o", "choices": [choice], "usage": usage}
    asked = [{"role": "system", "content": "Name the team for this ticket."}, {"role": "user", "content": text}]
    return {
        "id": f"batch_req_{n}",
        "custom_id": f"request-{n}",
        "body": {"messages": asked},
        "response": {"status_code": 200, "request_id": f"req_{n}", "body": body},
        "error": None,
        "team": label,
    }
