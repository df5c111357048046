import json
import re
import shlex
import shutil
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
import toy
from openpyxl import load_workbook

import secondguess
from secondguess.labelling import rounds, sheets, source
from secondguess.labelling.api import label
from secondguess.labelling.progress import Progress, locked

LOG = toy.log(400)
TRUTH = LOG["label"].set_axis(LOG.index + 2)  # by line


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, remembered=cache(source.composed)):  # noqa: B008
    monkeypatch.setattr(source, "composed", remembered)
    monkeypatch.chdir(tmp_path)
    LOG.drop(columns="label").to_csv("log.csv", index=False)


@pytest.fixture
def call(cli):
    def run(*words, rate=0.05, fails=False):
        outcome = cli("label", "log.csv", "--max-error", rate, "--folder", "out", "--json", *words, fails=fails)
        run.err = outcome.err
        return outcome.err if fails else json.loads(outcome.out)

    return run


def filled(path="out/review.csv", rows=None):
    read, write = (pd.read_csv, "to_csv") if path.endswith("csv") else (pd.read_excel, "to_excel")
    sheet = read(path)
    sheet["label"] = sheet["line"][:rows].map(TRUTH)
    getattr(sheet, write)(path, index=False)
    return sheet


def saved():
    return Progress.model_validate_json(Path("out/progress.json").read_bytes())


def up_to_the_check(call):
    while call() and not saved().check:
        filled()


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_the_rounds_by_sheet_are_those_of_the_function(call, form):
    asked = []
    while not (state := call(f"review={form}"))["done"]:
        assert list(state) == ["done", "file", "reviewed", "forecast"]
        assert state["reviewed"] == len(asked) < state["forecast"] <= 400
        sheet = filled(state["file"])
        assert list(sheet) == ["line", "text", "label"]
        assert sheet["text"].tolist() == LOG["text"][sheet["line"] - 2].tolist()
        asked += sheet["line"].tolist()
    done = label(LOG.drop(columns="label"), lambda rows: LOG["label"][rows.index])
    assert state["file"] == f"out/labelled.{form}" and not Path(f"out/review.{form}").exists()
    assert (pd.read_csv if form == "csv" else pd.read_excel)(state["file"]).equals(done.frame)
    assert state["shares"] == done.shares.to_dict("index")
    assert state["reviewed"] == state["forecast"] == len(set(asked)) == len(asked)
    page = Path("out/report.html").read_text()
    low, high = map(float, re.search(r"right on about .*? \(([\d.]+)% to ([\d.]+)%", page).groups())
    assert low <= 100 * (LOG["prediction"] == LOG["label"]).mean() <= high < low + 8
    assert f"<td>{(LOG['prediction'] == 'login').mean():.1%}</td></tr>" in page
    assert call(f"review={form}") == state


def test_the_workbook_offers_the_classes_and_hides_the_answers(call):
    book = load_workbook(call("review=xlsx")["file"])
    (rule,) = book["review"].data_validations.dataValidation
    assert (rule.formula1, "C50" in rule, rule.showErrorMessage) == ("classes!$A$1:$A$4", True, False)
    assert [name for (name,) in book["classes"].values] == [*sorted(toy.TOPICS), "?"]
    assert {row[2] for row in book["review"].values} == {"label", None}


def test_a_sheet_as_excel_and_a_person_leave_it(call):
    call()
    sheet = filled().sort_values("text").rename(columns=str.title)[["Label", "Text", "Line"]].assign(Note="café")
    sheet.loc[sheet.index[:5], "Label"] = " " + sheet["Label"].str.upper()
    content = "Batch one;;;\r\n" + sheet.to_csv(sep=";", index=False, lineterminator="\r\n") + ";;;\r\n"
    Path("out/review.csv").write_bytes(content.encode("cp1252"))
    assert call()["reviewed"] == 100
    assert {row + 2: name.lower() for row, name in saved().typed.items()} == TRUTH[sheet["Line"]].to_dict()
    assert Path("out/earlier/01-review.csv").read_bytes() == content.encode("cp1252")
    filled().to_excel("out/review.xlsx", index=False)  # Save As
    pd.read_csv("out/review.csv").assign(label="").to_csv("out/review.csv", index=False)
    assert call()["reviewed"] > 100 and not Path("out/review.xlsx").exists()


def test_blanks_are_asked_again_and_the_check_is_fixed(call):
    call()
    first = filled(rows=10)
    assert call(rate=0.1)["reviewed"] == 10  # The rate may change before the check.
    assert pd.read_csv("out/review.csv")["line"].tolist() == first["line"][10:].tolist()
    up_to_the_check(call)
    check, sample = saved().check, filled(rows=-1)
    for words, rate in ((["seed=1"], 0.05), (["--assurance", "0.9"], 0.05), ([], 0.1)):
        assert "cannot become" in call(*words, rate=rate, fails=True)
    call()
    assert pd.read_csv("out/review.csv")["line"].tolist() == sample["line"][-1:].tolist()
    Path("out/review.csv").unlink()
    call()
    assert len(pd.read_csv("out/review.csv")) == 1 and saved().check == check


@pytest.mark.parametrize(
    ("owner", "step"),
    [(Progress, "save"), (sheets, "write_file"), (sheets, "set_aside"), (rounds, "next_batch")],
)
def test_a_kill_loses_no_label(call, monkeypatch, owner, step):
    def killed(*_):
        raise KeyboardInterrupt

    call()
    sheet = filled()
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, killed)
        call(fails=True)
    assert call()["reviewed"] == 100
    assert pd.read_csv("out/typed.csv").equals(sheet)
    assert not set(pd.read_csv("out/review.csv")["line"]) & set(sheet["line"])


def test_a_sheet_that_is_saved_during_a_call_is_read_too(call, monkeypatch):
    call()
    whole, plan = filled(), rounds.Labelling._plan
    filled(rows=60)

    def plan_while_saved(labelling):
        if len(labelling.progress.typed) == 60:
            whole.to_csv("out/review.csv", index=False)
        return plan(labelling)

    monkeypatch.setattr(rounds.Labelling, "_plan", plan_while_saved)
    assert call()["reviewed"] == 100


def test_refusals_leave_the_sheet_as_it_is(call):
    call()
    sheet, log = filled(), LOG.drop(columns="label")
    with locked(Path("out")):
        assert "Another call" in call(fails=True)
    changes = {
        "399 rows, not 400": log[1:],
        "its texts differ": log[::-1],
        "its answers differ": log.assign(prediction="login"),
        "its labels differ": LOG,
    }
    for cause, changed in changes.items():
        changed.to_csv("log.csv", index=False)
        assert cause in call(fails=True)
    log.assign(remark="other columns may change").to_csv("log.csv", index=False, sep=";")
    mistakes = {
        "one column sorted": sheet.assign(text=sorted(sheet["text"])),
        "'999' is no line": sheet.assign(line=999),
        "has two labels": pd.concat([sheet, sheet.assign(label="other")]),
        "one column 'line'": sheet.drop(columns="line"),
    }
    for cause, wrong in mistakes.items():
        wrong.to_csv("out/review.csv", index=False)
        assert cause in call(fails=True)
        assert pd.read_csv("out/review.csv").equals(wrong.reset_index(drop=True))
    Path("out/progress.json").write_text("{")
    assert "damaged" in call(fails=True)
    Path("out/progress.json").unlink()
    assert "holds review.csv" in call(fails=True)


def test_a_typo_is_pointed_out_and_can_be_corrected(call):
    call()
    sheet = filled()
    sheet.loc[[3, 4], "label"] = ["biling", "fraud"]
    sheet.to_csv("out/review.csv", index=False)
    call()
    assert "New classes: 'biling', 'fraud'." in call.err
    assert re.findall(r"'(\w+)' \(line (\d+)\) looks like a typo for 'billing'", call.err) == [
        ("biling", str(sheet["line"][3]))
    ]
    while filled() is not None and not (state := call())["done"]:
        pass
    assert "biling" in state["shares"]
    filled("out/typed.csv")
    while not (state := call())["done"]:
        filled()
    assert set(pd.read_csv(state["file"])["label"]) == set(toy.TOPICS)


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_texts_and_labels_stay_text(call, form):
    pd.DataFrame({"text": ["=1+1", "<b>\x1b" + "long\x0c" * 9000, ""], "id": [1, 2, 3]}).to_csv("log.csv", index=False)
    sheet = call(f"review={form}")["file"]
    assert "'=1+1" in Path(sheet).read_text() if form == "csv" else load_workbook(sheet).active["B2"].data_type == "s"
    Path("out/review.csv").write_text("line,label\n2,=cmd\n3,<script>\n4,007\n")
    assert list(call()["shares"]) == list(call()["shares"]) == ["007", "<script>", "=cmd"]
    assert "<script>" not in Path("out/report.html").read_text()


def test_the_files_own_cells_come_back_as_they_were(call):
    own = {"id": ["0007", "08", "9"], "text": ["@acme hi", "- late", "  spaces  "], "phone": ["+44 20", "-5%", "1.50"]}
    pd.DataFrame(own).to_csv("log.csv", index=False)
    call()
    sheet = pd.read_csv("out/review.csv")
    assert sheet["text"].tolist() == ["'@acme hi", "'- late", "spaces"]  # or a spreadsheet would show #NAME?
    sheet.assign(label=["+", "-", "-1"]).to_csv("out/review.csv", index=False)
    call()
    finished = pd.read_csv(call()["file"], dtype=str).to_dict("list")
    assert finished == own | {"label": ["+", "-", "-1"], "source": ["reviewed"] * 3}


@pytest.mark.parametrize("stage", ["learning", "checking"])
def test_a_half_finished_folder_of_format_3_is_finished(call, stage):
    def labels_in(path):
        return pd.read_csv(path).dropna(subset="label").set_index("line")["label"].to_dict()

    released = Path(__file__).parents[1] / "saved/format_3_labelling"
    shutil.copy(released / "today.csv", "log.csv")
    shutil.copytree(released / stage, "out")
    truth = pd.read_csv(released / "truth.csv")["label"]
    typed = labels_in("out/typed.csv") | labels_in("out/review.csv")
    assert len(typed) > len(labels_in("out/typed.csv"))
    while not (state := call())["done"]:
        sheet = pd.read_csv(state["file"])
        assert typed.keys().isdisjoint(sheet["line"])
        sheet.assign(label=truth.to_numpy()[sheet["line"] - 2]).to_csv(state["file"], index=False)
        typed |= labels_in(state["file"])
    finished = pd.read_csv(state["file"])
    reviewed = finished[finished["source"] == "reviewed"]
    assert dict(zip(reviewed.index + 2, reviewed["label"], strict=True)) == typed
    assert (finished["label"] != truth).mean() <= 0.05
    if stage == "checking":
        assert finished.equals(pd.read_csv(released / "labelled.csv"))


def test_the_manual(cli):
    page = (Path(__file__).parents[2] / "docs/labelling.md").read_text()
    words = shlex.split(re.search(r"```sh\n(.*?)\n", page)[1])[1:]
    Path("log.csv").rename("today.csv")
    while "Fill in" in (said := cli(*words).out):
        filled(re.search(r"of (\S+), save it", said)[1])
    assert "With 95% assurance, at most 5% of this file's labels (20 rows) differ" in said
    names = {"secondguess": secondguess, "frame": LOG.drop(columns="label")}
    names["strong_model"] = dict(zip(LOG["text"], LOG["label"], strict=True)).get
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert (names["done"].frame["label"] != LOG["label"]).mean() <= 0.05


def test_a_file_whose_name_is_not_utf8_is_finished(cli, tmp_path):
    file = toy.write_csv(tmp_path / "caf\udce9.csv", toy.tickets(30))
    cli("label", file, "--max-error", 0.05, "--folder", tmp_path / "rounds")
    assert "caf?.csv" in (tmp_path / "rounds/report.html").read_text()
