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
from secondguess.labelling import folder, planning, rounds, sheets, source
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
    return Progress.load(Path("out"))


def typed():
    return pd.read_csv("out/typed.csv").set_index("line")["label"].to_dict()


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
    assert {line: name.lower() for line, name in typed().items()} == TRUTH[sheet["Line"]].to_dict()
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
    assert len(pd.read_csv("out/review.csv")) == 1 and saved().check.sample == check.sample


@pytest.mark.parametrize(
    ("owner", "step"),
    [(Progress, "save"), (sheets, "write_file"), (folder, "_set_aside"), (planning, "best_check")],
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
    assert pd.read_csv("out/typed.csv").equals(sheet.assign(**{"from": "review.csv"}))
    assert not set(pd.read_csv("out/review.csv")["line"]) & set(sheet["line"])


def test_a_sheet_that_is_saved_during_a_call_is_read_too(call, monkeypatch):
    call()
    whole, plan = filled(), rounds.Labelling._plan
    filled(rows=60)

    def plan_while_saved(labelling):
        if len(labelling.typed) == 60:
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
        "not the text of line": sheet.assign(text="another file's"),
        "Restore those columns": sheet.drop(columns="text"),
        "one 'text'": sheet.rename(columns={"text": "message"}),
        "one column 'line'": sheet.drop(columns="line"),
    }
    for cause, wrong in mistakes.items():
        wrong.to_csv("out/review.csv", index=False)
        assert cause in call(fails=True)
        assert pd.read_csv("out/review.csv").equals(wrong.reset_index(drop=True))
    state = Path("out/progress.json").read_text()
    for edited in ("{", "[]", state.replace('"rows": [', '"rows": [900, '), state.replace("0.95", "0.5")):
        Path("out/progress.json").write_text(edited)
        assert "edited or damaged" in call(fails=True)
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
    if form == "csv":
        pd.read_csv(sheet).assign(label=["=cmd", "<script>", "007"]).to_csv(sheet, index=False)
    else:
        book = load_workbook(sheet)
        for row, name in enumerate(["=cmd", "<script>", "007"], 2):
            book.active.cell(row, 3, name).data_type = "s"
        book.save(sheet)
    assert list(call()["shares"]) == list(call()["shares"]) == ["007", "<script>", "=cmd"]
    assert pd.read_csv(call()["file"])["text"][1].count("long") == 9000  # No workbook could hold it.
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


def finished(call, *words, **keywords):
    while not (state := call(*words, **keywords))["done"]:
        filled(state["file"])
    return state


def test_a_half_finished_folder_of_format_3_proves_its_rows_too(call):
    released = Path(__file__).parents[1] / "saved/format_3_labelling"
    shutil.copy(released / "today.csv", "log.csv")
    shutil.copytree(released / "checking", "out")
    sheet = pd.read_csv("out/review.csv")
    sheet.assign(line=sheet["line"][::-1].tolist()).to_csv("out/review.csv", index=False)
    assert "one column sorted" in call(fails=True)
    state = Path("out/progress.json")
    state.write_text(state.read_text().replace('"sample":[', '"sample":[9000,'))
    assert "edited or damaged" in call(fails=True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "ascii"])
def test_a_garbled_text_counts_only_if_it_can_be_no_other(call, encoding):
    texts = ["un café s'il vous plaît 😀", "007", "May 3", "NA", "great service 👍", "great service 👎", "退款"]
    toy.write_csv(Path("log.csv"), zip(texts), ["text"])
    sheet = pd.read_csv(call()["file"]).assign(label="fine")
    assert sheet["text"][1:4].tolist() == ["'007", "'May 3", "'NA"]
    for rows in (4, 5), (6,), (0, 1, 2, 3):
        Path("out/review.csv").write_bytes(sheet.iloc[[*rows]].to_csv(sep="\t").encode(encoding, "replace"))
        if encoding != "utf-16" and rows[0]:
            assert "edited or garbled" in call(fails=True)
        else:
            call()
    assert len(typed()) == (7 if encoding == "utf-16" else 4)


def test_every_tab_and_file_is_read_and_a_disputed_row_is_asked_again(call):
    call("review=xlsx")
    sheet = pd.read_excel("out/review.xlsx").assign(label=lambda rows: rows["line"].map(TRUTH))
    with pd.ExcelWriter("out/review.xlsx") as book:
        sheet[:30].to_excel(book, sheet_name="Ann", index=False)
        pd.DataFrame({"Read me": ["Be careful."]}).to_excel(book, sheet_name="notes")
        sheet[30:60].to_excel(book, sheet_name="Bo", index=False)
    third = sheet[58:].assign(label=["other", *sheet["label"][59:]])
    third.to_csv("out/Review by Cy.csv", index=False)
    state, disputed = call(), sheet["line"][58]
    assert state["reviewed"] == 99 and f"settles them: line {disputed}." in call.err
    origins = pd.read_csv("out/typed.csv").set_index("line")["from"][sheet["line"][[0, 59, 60]]].tolist()
    both = "Review by Cy.csv; review.xlsx, tab 'Bo' (entry 2)"
    assert origins == ["review.xlsx, tab 'Ann'", both, "Review by Cy.csv"]
    assert state["file"] == "out/review.xlsx" and len(saved().rounds) == 2
    third.to_csv("out/Review by Cy (1).csv", index=False)  # It answers the old question.
    assert call()["reviewed"] == 99
    assert disputed in set(filled(state["file"])["line"])
    call()
    assert typed()[disputed] == TRUTH[disputed]


def test_rows_that_lost_their_header_are_not_skipped(call):
    call()
    filled().to_excel("out/review2.xlsx", index=False, header=False)
    assert "review2.xlsx, tab 'Sheet1' has rows to label, but no header" in call(fails=True)


def test_the_file_may_lie_in_the_folder(cli):
    Path("log.csv").rename("reviews.csv")
    for _ in range(2):
        cli("label", "reviews.csv", "--budget", 50, "--folder", ".")
        filled("review.csv")
    assert Path("reviews.csv").exists() and Path("typed.csv").exists()


def test_no_older_copy_undoes_a_correction(call):
    call()
    sheet = filled()
    slips = sheet.assign(label=["login"] * 30 + sheet["label"][30:].tolist())
    slips.to_csv("out/review.csv", index=False)
    call()
    older = Path("out/typed.csv").read_bytes()
    filled("out/typed.csv").assign(mine="my remark").to_csv("out/typed.csv", index=False)
    call()
    assert "my remark" in Path(re.search(r"its copy, (\S+)\.", call.err)[1]).read_text()
    slips.to_csv("out/review.csv", index=False)
    assert call()["reviewed"] == 100 and typed() == TRUTH[sheet["line"]].to_dict()
    Path("out/typed.csv").write_bytes(older)
    assert call()["reviewed"] == 100 and typed() == TRUTH[sheet["line"]].to_dict() and "older copy" in call.err
    pd.read_csv("out/typed.csv").assign(label=slips["label"]).to_csv("out/typed.csv", index=False)  # on purpose
    assert call()["reviewed"] == 100 and list(typed().values()) == slips["label"].tolist()


def test_listed_classes_fill_the_drop_down_and_no_other_label_counts(call):
    LOG[["text"]].to_csv("log.csv", index=False)
    Path("classes.txt").write_text("Billing\nDelivery\n\nLogin\n", encoding="utf-8-sig")
    book = load_workbook(call("--classes", "classes.txt", "review=xlsx")["file"])
    assert [name for (name,) in book["classes"].values] == ["Billing", "Delivery", "Login", "?"]
    sheet = filled("out/review.xlsx")
    sheet.assign(label=["biling", "fraud", *sheet["label"][2:]]).to_excel("out/review.xlsx", index=False)
    assert call()["reviewed"] == 98 and "asked again: 'biling', 'fraud'" in call.err
    Path("classes.txt").write_text("Billing\nDelivery\nLogin\nFraud")
    assert call("--classes", "classes.txt")["reviewed"] == 99
    assert list(finished(call)["shares"]) == ["Billing", "Delivery", "Fraud", "Login"]


@pytest.mark.parametrize("new", ["money", "login"])
@pytest.mark.parametrize("way", ["typed.csv", "dataset.rename"])
def test_a_class_is_renamed_or_merged_at_no_cost(call, new, way):
    before = finished(call, rate=0.03)
    labels = pd.read_csv(before["file"])["label"]
    words = []
    if way == "typed.csv":
        pd.read_csv("out/typed.csv").replace({"label": {"billing": new}}).to_csv("out/typed.csv", index=False)
    else:
        words = [f"dataset.rename={{billing:{new}}}"]
    after = call(*words, rate=0.03)
    assert after["done"] and after["reviewed"] == before["reviewed"] and call(rate=0.03) == after
    assert pd.read_csv(after["file"])["label"].equals(labels.replace("billing", new))
    assert "billing" not in after["shares"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_merger_spares_only_the_errors_that_were_not_yet_seen(call, when):
    merger = "dataset.rename={billing:login}"
    up_to_the_check(call)
    if when == "before":
        call(merger)
    sheet, check = filled(), saved().check
    answers = dict(zip(check.order, check.answers, strict=True))
    confused = {"billing": "login", "login": "billing", "delivery": "delivery"}
    sheet.assign(label=[confused[answers[line - 2]] for line in sheet["line"]]).to_csv("out/review.csv", index=False)
    call()
    assert call(merger)["done"] == (when == "before")


def test_the_finished_file_is_the_whole_table_in_its_own_spelling_and_never_stale(call):
    own = LOG["label"].where(LOG.index < 20)
    table = pd.DataFrame({"text": LOG["text"], "label": own, "": "x", "day": [1, 2] * 200})
    table.to_csv("log.csv", index=False)
    while not (state := call("dataset.where={day:1}"))["done"]:
        filled().assign(label=lambda rows: rows["label"].str.title()).to_csv("out/review.csv", index=False)
    done = pd.read_csv(state["file"])
    assert Path(state["file"]).read_text("utf-8-sig").startswith("text,,day,label,source")
    assert done["text"].equals(LOG["text"]) and set(done["label"][::2]) == set(toy.TOPICS)
    assert done["label"][1::2].equals(own[1::2]) and done["source"][1::2].isna().all()
    table.assign(remark="new").to_csv("log.csv", index=False)
    assert "remark" in pd.read_csv(call("dataset.where={day:1}")["file"])
    pd.read_csv("out/earlier/01-review.csv").assign(label="other").to_csv("out/review.csv", index=False)
    assert not call("dataset.where={day:1}")["done"]
    assert not Path("out/labelled.csv").exists() and not Path("out/report.html").exists()


@pytest.mark.parametrize("sheets_filled", [0, 1])
def test_a_rate_gives_way_to_a_budget_with_a_fresh_sample(call, cli, sheets_filled):
    def with_budget(rows, fails=False):
        outcome = cli("label", "log.csv", "--budget", rows, "--folder", "out", "--json", fails=fails)
        return outcome.err if fails else json.loads(outcome.out)

    up_to_the_check(call)
    first = saved().check
    filled(rows=20 * sheets_filled)
    spent = call()["reviewed"]
    assert "leaves none" in with_budget(spent, fails=True) and saved().check.sample == first.sample
    while not (state := with_budget(spent + 60))["done"]:
        filled()
    assert state["reviewed"] == spent + 60 and saved().check.sample != first.sample[: len(saved().check.sample)]
    assert (pd.read_csv(state["file"])["label"] != LOG["label"]).mean() <= state["max_error"] < 0.15
    assert f"({round(400 * state['max_error'])} rows) differ" in Path("out/report.html").read_text()
    assert "cannot become" in with_budget(spent + 90, fails=True) and "cannot become" in call(fails=True)


def test_a_budget_leaves_a_finished_rate_as_it_is(call, cli):
    state = finished(call)
    assert json.loads(cli("label", "log.csv", "--budget", 10, "--folder", "out", "--json").out) == state
    assert state["max_error"] == 0.05


@pytest.mark.parametrize(
    ("columns", "reviewed"),
    [
        ({"label": LOG["label"].where(LOG.index < 40, "NA")}, 40),
        ({"label": LOG["label"].where(LOG.index < 40, "-1")}, 40),
        ({"label": LOG["prediction"], "score": LOG["confidence"]}, 0),
    ],
)
def test_labels_that_may_be_none_are_refused_with_both_ways_on(call, columns, reviewed):
    LOG[["text"]].assign(**columns).to_csv("log.csv", index=False)
    refusal = call(fails=True)
    assert call(*shlex.split(refusal.strip().splitlines()[-1]))["reviewed"] == reviewed
    if reviewed:  # Another renaming must not bring the marks back as labels.
        assert "its labels differ" in call("dataset.rename={login:access}", fails=True)
    shutil.rmtree("out")
    assert call(re.search(r"trust_labels=\w+", refusal)[0])["reviewed"] == 400


def test_too_many_classes_are_refused_in_a_few_words(call):
    toy.write_csv(Path("log.csv"), [(f"text {number}", f"class {number}") for number in range(1200)])
    assert "1,200 classes" in call(fails=True) and len(call.err) < 300


def test_a_long_name_is_no_typo_for_its_sibling(call):
    call()
    names = ["lost_or_stolen_phone"] * 90 + ["lost_or_stolen_card"] * 9 + ["lost_or_stloen_phone"]
    filled().assign(label=names).to_csv("out/review.csv", index=False)
    call()
    assert re.findall(r"'(\w+)' \(line \d.*?\) looks like a typo", call.err) == ["lost_or_stloen_phone"]


def test_the_manual(cli):
    page = (Path(__file__).parents[2] / "docs/labelling.md").read_text()
    words = shlex.split(re.search(r"```sh\n(.*?)\n", page)[1])[1:]
    Path("log.csv").rename("today.csv")
    Path("classes.txt").write_text("\n".join(toy.TOPICS))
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
