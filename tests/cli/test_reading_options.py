"""A run remembers how its file was read, and FILE may be a pipe."""

import errno
import io
import json
import os
import signal
import sys
import threading
from argparse import Namespace
from pathlib import Path

import pandas as pd
import pytest
from exports import CLASSES, ROWS, each, json_lines, label_studio, scores, table

import secondguess
from secondguess.cli.streams import write_rows
from secondguess.files.writing import write_file
from secondguess.store import files
from secondguess.store.runs import Run

pytestmark = pytest.mark.usefixtures("no_report")
LEVELS = ["Not sure", "Très sûr"]
OPTIONS = ["dataset.encoding=cp1252", "dataset.separator=~", "dataset.where={answer:accept}", "dataset.extract=true"]
OPTIONS += ["dataset.rename={0:billing,1:delivery,2:login}", f"dataset.scale=[{','.join(LEVELS)}]"]
OPTIONS += ["dataset.prediction=reply.said", "dataset.confidence=reply.sure", "calibration.folds=2"]


def odd_row(n, text, label, answer, confidence):
    reply = {"said": f"I choose {CLASSES.index(answer)}.", "sure": LEVELS[confidence > 0.8]}
    return f"{text} café", CLASSES.index(label), json.dumps(reply, ensure_ascii=False), ("accept", "reject")[n % 2]


@pytest.fixture(scope="module")
def odd(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    (folder / "log.csv").write_bytes(table("text,label,reply,answer", each(odd_row), delimiter="~").encode("cp1252"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("secondguess.experiment.run.write_report", lambda *_: None)
        cli("audit", folder / "log.csv", *OPTIONS, f"hydra.run.dir={folder / 'run'}")
    return folder / "run", folder / "log.csv"


def evaluated(cli, *words):
    return json.loads(cli("evaluate", *words, "--json").out) | {"strangest": []}  # Their lines may differ.


def test_predict_answers_every_row_and_evaluate_reads_its_output_alike(cli, odd, tmp_path):
    outcome = cli("predict", *odd, "--output", tmp_path / "decided.csv")
    decided = pd.read_csv(tmp_path / "decided.csv")
    assert decided[["text", "prediction"]].to_numpy().tolist() == [[f"{row[0]} café", row[2]] for row in ROWS]
    assert "The 60 other rows here were answered too" in outcome.err
    first, again = evaluated(cli, *odd), evaluated(cli, odd[0], tmp_path / "decided.csv")
    assert first | {"notes": []} == again | {"notes": []}
    assert "read the 60 rows where 'answer' is 'accept'" in " ".join(again["notes"])


def test_a_later_file_may_be_clean_or_come_with_flags(cli, odd, tmp_path):
    rows = [(f"{text} café", answer, LEVELS[confidence > 0.8]) for text, _, answer, confidence in ROWS]
    (tmp_path / "clean.csv").write_text(table("text,reply.said,reply.sure", rows))
    (tmp_path / "other.csv").write_bytes(table("text,reply.said,reply.sure", rows, delimiter="^").encode("mac_roman"))
    clean = cli("predict", odd[0], tmp_path / "clean.csv").out
    assert clean == cli("predict", odd[0], tmp_path / "other.csv", "--encoding", "mac_roman", "--separator", "^").out
    assert pd.read_csv(io.StringIO(clean))["confidence"].equals(
        pd.read_csv(io.StringIO(cli("predict", *odd).out))["confidence"]
    )
    assert (
        "--separator '^'" in cli("predict", odd[0], tmp_path / "other.csv", "--encoding", "mac_roman", fails=True).err
    )


def test_a_saved_run_keeps_reading_the_probability_of_one_class(tmp_path):
    rows = pd.DataFrame(each(lambda n, text, label, answer, p: (text, label == "login", answer == "login", p)))
    rows = rows.set_axis(["text", "label", "prediction", "confidence"], axis=1)
    positive = rows.assign(confidence=rows["confidence"].where(rows["prediction"], 1 - rows["confidence"]))
    model = secondguess.audit(positive, output=tmp_path, overrides=["calibrator=softmax", "calibration.folds=2"])
    assert "each for the class 'true' whatever the answer" in " ".join(Run.open(tmp_path).manifest["notes"])
    assert model.predict_frame(positive)["confidence"].tolist() == pytest.approx(rows["confidence"].tolist())
    with pytest.raises(secondguess.SecondguessError, match="should be given as shares, but most rows"):
        model.predict(positive.assign(confidence=50 + 50 * rows["confidence"]))


def test_an_object_of_scores_may_hold_only_the_likeliest_classes(cli, tmp_path):
    (log := tmp_path / "a.jsonl").write_text(
        json_lines(lambda n, t, y, a, p: {"text": t, "label": y, "prediction": scores(a, p)})
    )
    cli("audit", log, "dataset.scores=prediction.", "calibration.folds=2", f"hydra.run.dir={tmp_path / 'run'}")
    (tmp_path / "b.jsonl").write_text('{"text": "refund", "prediction": {"login": 0.2, "billing": 0.7}}')
    assert json.loads(cli("predict", tmp_path / "run", tmp_path / "b.jsonl", "--json").out)["prediction"] == "billing"
    cli("predict", tmp_path / "run", log, "--output", tmp_path / "out.csv")
    assert evaluated(cli, tmp_path / "run", tmp_path / "out.csv") == evaluated(cli, tmp_path / "run", log)


def test_check_labels_takes_the_options_and_keeps_the_files_own_columns(cli, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(each(label_studio)), "utf-16")
    paths = "dataset.text=data.text", "dataset.label=annotations.0.result.0.value.choices"
    options = "dataset.encoding=utf-16", "dataset.where={updated_by:1}", "calibration.folds=2"
    found = pd.read_csv(io.StringIO(cli("check-labels", tmp_path / "a.json", *paths, *options).out))
    assert sorted(found["id"]) == list(range(0, len(ROWS), 2))
    assert (found["line"] == found["id"] + 1).all()


def test_a_remembered_separator_splits_only_lines_that_have_it(cli, tmp_path):
    texts = [row[0] for row in ROWS]
    (tmp_path / "a.txt").write_text("".join(f"{text}@{label}\n" for text, label, *_ in ROWS))
    (tmp_path / "b.txt").write_text("\n".join(["ask @ann", *texts]))
    cli(
        "run",
        tmp_path / "a.txt",
        "dataset.separator=@",
        "model=lexical",
        "calibration.folds=0",
        f"hydra.run.dir={tmp_path / 'run'}",
    )
    for name, expected in (("a.txt", texts), ("b.txt", ["ask @ann", *texts])):
        assert (
            pd.read_csv(io.StringIO(cli("predict", tmp_path / "run", tmp_path / name).out))["text"].tolist() == expected
        )


def test_stdin_and_pipes(cli, tmp_path, monkeypatch):
    content = table("text,label,prediction,confidence", ROWS).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    cli("audit", "-", "calibration.folds=2", f"hydra.run.dir={tmp_path / 'run'}")
    assert "Metrics: identical" in cli("rerun", tmp_path / "run").out
    sys.stdin.seek(0)
    from_stdin = cli("predict", tmp_path / "run", "/dev/stdin").out
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert cli("predict", tmp_path / "run", pipe).out == from_stdin
    assert len(from_stdin.splitlines()) == len(ROWS) + 1


def test_a_killed_write_leaves_nothing_for_good(tmp_path):
    def chunks():
        yield [["a"]]
        signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit):
        write_rows(Namespace(output=tmp_path / "a.csv"), {"text": str}, chunks())
    assert not list(tmp_path.iterdir())
    dead, *kept = (
        tmp_path / name
        for name in (f"{files._SCRATCH}99999999.a.csv", f"{files._SCRATCH}{os.getpid()}.c.csv", ".99999999.a.csv")
    )
    for path in (dead, *kept):
        path.touch()
    write_file(tmp_path / "b.csv", ["text"], [])
    assert set(tmp_path.iterdir()) == {tmp_path / "b.csv", *kept}


def test_a_read_only_folder_is_named(tmp_path, monkeypatch):
    def refuse(path):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(secondguess.SecondguessError, match=r"Cannot write \S*/a\.csv: its folder is read-only"):
        write_file(tmp_path / "a.csv", ["text"], [])
