import io
import json
import re
import subprocess
import sys

import pandas as pd
import pytest
import toy

import secondguess
from secondguess.data import reader
from secondguess.store.guarantees import load_certificate
from secondguess.store.runs import Run

ROWS = [("007", "=refund my invoice", "old"), ("-5", "parcel, late\nagain", "@x"), ("NA", "", "")]


@pytest.fixture
def new(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "ROWS", 2)
    return toy.write_csv(tmp_path / "new.csv", ROWS, ("id", "Message", "confidence"))


def test_predict_keeps_the_other_columns_in_every_format(cli, run, new, tmp_path):
    printed = [json.loads(line) for line in cli("predict", run, new, "--json").out.splitlines()]
    assert [(row["id"], row["text"], row["input_confidence"]) for row in printed] == ROWS
    assert [row["prediction"] for row in printed[:2]] == ["billing", "delivery"]
    for suffix in ("csv", "jsonl", "parquet"):
        cli("predict", run, new, "--output", tmp_path / f"out.{suffix}")
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict("records") == printed
    assert [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()] == printed
    sheet = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert (sheet["text"][0], sheet["input_confidence"][1], sheet["id"][1]) == ("'=refund my invoice", "@x", "-5")


def test_predict_keeps_parquets_types(cli, run, tmp_path):
    rows = pd.DataFrame({"when": pd.to_datetime(["2020-01-02"]), "n": [3], "text": ["refund"]})
    rows.to_parquet(tmp_path / "in.parquet")
    cli("predict", run, tmp_path / "in.parquet", "--output", tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")[list(rows)].equals(rows)


def test_predict_reads_lines_from_stdin(cli, run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"refund, please\r\n\r\nlate parcel")))
    assert pd.read_csv(io.StringIO(cli("predict", run, "-").out))["text"].fillna("").tolist() == [
        "refund, please",
        "",
        "late parcel",
    ]


def test_decisions_follow_the_certified_threshold(cli, run, tmp_path):
    finished = Run.open(run)
    rate = finished.metrics["guarantee"]["rates"][2]
    file = toy.write_csv(tmp_path / "test.csv", finished.predictions[["text", "label"]].to_numpy())
    rows = pd.read_csv(io.StringIO(cli("predict", run, file, "--max-error", 0.05).out))
    accepted = rows[rows["decision"] == "accept"]
    vouched = finished.predictions["baseline"] >= load_certificate(finished).ours.floor
    assert (
        0
        < len(accepted)
        == (vouched & finished.predictions["correct"] & (rows["confidence"] >= rate["threshold"])).sum()
        < len(rows)
    )
    assert len(accepted) == pytest.approx(rate["test_accepted"] - rate["test_errors"], abs=1)  # Their labels are known.
    assert (accepted["prediction"] != accepted["label"]).mean() <= 0.05
    too_strict = cli("predict", run, file, "--max-error", 0.001)
    assert "accept" not in too_strict.out
    assert "The lowest error rate" in too_strict.err


def test_a_failed_predict_loses_nothing(cli, run, new, tmp_path):
    assert "would replace the input" in cli("predict", run, new, "--output", new, fails=True).err
    assert "must end in" in cli("predict", run, new, "--output", tmp_path / "out.xls", fails=True).err
    (kept := tmp_path / "kept.csv").write_text("earlier results")
    new.write_text(new.read_text() + "one,too,many,cells\n")
    assert "line 6" in cli("predict", run, new, "--output", kept, fails=True).err
    assert kept.read_text() == "earlier results"
    assert len(list(tmp_path.iterdir())) == 2


def test_explain(cli, run, tmp_path):
    text = "refund [bold]\x1b[2J <script>"
    found = json.loads(cli("explain", run, text, "--json", "--class", "login").out)
    assert (found["prediction"], found["class"], found["members"]) == ("billing", "login", [0])
    assert set(found["words"][0]) == {"text", "start", "end", "support", *found["final"]}
    assert set(found["empty"]) == set(found["final"]) == {"relevance", "aleatoric", "epistemic", "total"}
    shown = cli("explain", run, text, "--html", tmp_path / "page.html", "--palette", "colorblind").out
    assert "refund [bold]\ufffd[2J <script>" in shown
    assert (tmp_path / "page.html").read_text().count("data:image/png") == 2


def test_route_and_its_callback_agree(cli, run, train, rewriter_run, tmp_path):
    topics = {"music": "song album play singer", "weather": "rain sun forecast cold"}
    file = toy.write_csv(tmp_path / "other.csv", toy.tickets(600, topics=topics))
    other = train("callbacks=routing", f"callbacks.routing.partner={run}", file=file)
    found = json.loads(cli("route", other, run, "--json").out)
    assert Run.open(other).metrics["routing"] == {"thresholds": found["thresholds"]} | found["a"]
    assert found["b"]["novelty"][0] > 0.7
    assert "baseline: wrong model" in cli("route", other, run).out
    assert "is a rewriter" in cli("route", run, rewriter_run, fails=True).err


def test_help_imports_nothing_heavy():
    code = (
        "import sys, secondguess.cli; secondguess.cli.parser(); print({'torch', 'hydra', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_word_of_the_data_is_not_taken_for_the_header(cli, run, tmp_path):
    (file := tmp_path / "a.csv").write_text("Anfrage\nrefund please\nquestion\nlocked\n")
    assert "Its columns are 'Anfrage'" in cli("predict", run, file, fails=True).err
    file.write_text("Ticket export,2024\nid,text\n1,refund\n")
    assert json.loads(cli("predict", run, file, "--text", "text", "--json").out)["id"] == "1"


def test_version(cli):
    assert cli("--version").out == f"secondguess {secondguess.__version__}\n"
    assert re.fullmatch(r"\d+\.\d+\.\d+", secondguess.__version__)


def test_html_into_a_folder(cli, run, tmp_path):
    assert "is a folder" in cli("explain", run, "refund", "--html", tmp_path, fails=True).err


def test_predict_imports_nothing_that_only_training_needs(run, new):
    words = ["predict", str(run), str(new)]
    code = f"import sys, secondguess.cli; secondguess.cli.main({words!r}); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in imported
    assert not {
        "pytorch_lightning",
        "hydra",
        "torchmetrics",
        "matplotlib",
        "wandb",
        "xgboost",
        "sklearn",
        "pandas",
    } & set(imported)


def test_null_for_a_config_group_gets_a_message(cli):
    assert "leave it out" in cli("run", "experiment=null", fails=True).err
