import csv
import io
import json

import pandas as pd
import pytest
import toy
from exports import told
from openpyxl import Workbook

from secondguess import SecondguessError
from secondguess.data.rows import Rows
from secondguess.data.user import UserFiles
from secondguess.store.runs import Run

LABELS = ["NA", "None", "007", "no"]
ROWS = [(f'text {n}, with "quotes"; and\ncafé' if n % 9 == 0 else f"text {n}", LABELS[n % 4]) for n in range(60)]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])


def load(path, **settings):
    return UserFiles(name="file", path=str(path), **settings).load("classification")


def rows_of(dataset):
    rows = Rows.join([dataset.train, dataset.dev, dataset.test])
    return sorted(zip(rows.texts, rows.labels, strict=True))


def delimited(rows=ROWS, header=("text", "label"), **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([header, *rows])
    return file.getvalue()


TEXT_FORMS = {
    "plain.csv": delimited(lineterminator="\n"),
    "bom.CSV": "\ufeff" + delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "excel hint.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "tabs.txt": delimited(delimiter="\t"),
    "names.csv": delimited(header=(" Message ", "CATEGORY")),
    "title.csv": "Tickets, as exported, in May\n\nText,\n" + delimited(),
    "blank rows.csv": "\n" + delimited([*ROWS[:5], (), ("", ""), (" ",), *ROWS[5:], ()]),
    "spaces.csv": delimited([(f" {text} ", f" {label} ") for text, label in ROWS]),
    "joined.csv": delimited(ROWS[:30]) + delimited(ROWS[30:]),
    "more columns.csv": delimited([(n, label, text) for n, (text, label) in enumerate(ROWS)], ("", "label", "text")),
    "lines.jsonl": "\ufeff" + FRAME.to_json(orient="records", lines=True) + "\n",
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "records.json": FRAME.to_json(orient="records"),
    "columns.json": FRAME.to_json(),
    "wrapped.json": json.dumps({"version": 1, "rows": FRAME.rename(columns=str.title).to_dict("records")}),
}


@pytest.mark.parametrize("name", TEXT_FORMS)
def test_text_files_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(TEXT_FORMS[name].encode())
    assert rows_of(load(tmp_path / name)) == sorted(ROWS)


def test_parquet_and_spreadsheets(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["Tickets"], [], ["Text", "Label"], *ROWS, [], ["a number", 7.0], ["a truth", True]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert rows_of(load(tmp_path / "a.parquet")) == sorted(ROWS)
    dataset = load(tmp_path / "a.xlsx")
    assert rows_of(dataset) == sorted([*ROWS, ("a number", "7"), ("a truth", "true")])
    assert "only the sheet 'Data'" in told(dataset)


def test_tabs_with_bare_quotes(tmp_path):
    rows = [(f'"Wow" said {n}', "ab"[n % 2]) for n in range(40)]
    (tmp_path / "a.tsv").write_text("\n".join(map("\t".join, [("text", "label"), *rows])))
    assert rows_of(load(tmp_path / "a.tsv")) == sorted(rows)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"text,label\ngood, but slow,a\nfine,b\n", "line 2: 3 cells, but the header has 2"),
        ("a.csv", b'text,label\n"two\nlines",a\nshort\n', "line 4: 1 cells"),
        ("a.csv", b'text,label\nfine,a\n"never closed,b\nnext,a\n', "line 3: unexpected end"),
        ("a.csv", b"foo,bar\nx,a\n", "no text column. Its columns are 'foo', 'bar'.*dataset.text="),
        ("a.csv", b"text,intent,topic\nx,a,b\n", "more than one label column.*dataset.label="),
        ("a.csv", "text,label\ncafé,a\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", b"\n\n", "is empty"),
        ("a.csv", b"text,label\n", "no row with both"),
        ("a.csv", b"text,label\nx,a\ny,a\n", "Every row has the label 'a'"),
        ("a.csv", b"text,label\nx,a\ny,b\n", "Too few"),
        ("a.jsonl", b'{"text": "x", "label": "a"}\n{oops}\n', "line 2: not valid JSON"),
        ("a.jsonl", b'{"text": "x", "label": ["a", "b"]}\n', "line 1: 'label' holds 2 labels"),
        ("a.jsonl", b"[1]\n", "line 1: expected an object"),
        ("a.json", b'{"train": [{}], "test": [{}]}', "one list of objects"),
        ("a.xlsx", b"text,label\n", "not a readable xlsx"),
        ("a.parquet", b"text,label\n", "not a readable parquet"),
        ("a.doc", b"", "Cannot tell the format"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SecondguessError, match=message):
        load(tmp_path / name)


@pytest.mark.parametrize("limit", ["files.reading.MAX_BYTES", "data.user.MAX_ROWS", "data.user.MAX_CLASSES"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"secondguess.{limit}", 3)
    with pytest.raises(SecondguessError, match="limit"):
        load(toy.write_csv(tmp_path / "a.csv", ROWS))


def test_named_columns(tmp_path):
    path = toy.write_csv(tmp_path / "a.csv", [(*row, "x") for row in ROWS], ("Was gesagt wurde", "Thema", "label"))
    assert rows_of(load(path, text="was gesagt wurde", label="Thema")) == sorted(ROWS)


def test_untidy_rows_are_dealt_with_and_reported(tmp_path):
    extra = [(text.upper(), label) for text, label in ROWS[1:]] + [("text 0b", "ＮO"), ("text 1", "no")]
    dataset = load(
        toy.write_csv(tmp_path / "a.csv", [*ROWS, *extra, ("", "no"), ("x", ""), ("y", "rare")]), certify=0.5
    )
    splits = [set(map(str.lower, rows.texts)) for rows in (dataset.train, dataset.dev, dataset.certify, dataset.test)]
    assert sum(map(len, splits)) == len(set.union(*splits)) == 62
    assert dataset.sizes()["certify"] == len(splits[2])
    assert set(dataset.train.labels) == {*LABELS, "rare"}
    for fact in (
        "left out: line",
        "'ＮO' as 'no'",
        "one example",
        "earlier text: 60; texts with conflicting labels: 1",
    ):
        assert fact in told(dataset)


def test_unseen_test_labels_count_as_errors(tmp_path, train):
    test = toy.write_csv(tmp_path / "test (1).csv", [*toy.tickets(30, 5), ("refund my invoice", "brand new")])
    files = f"dataset.test={test}", f"dataset.dev={test}", "dataset.keep_repeats=true"
    folder = train(*files, "dataset.certify=0", "mc.passes=2", report=True)
    assert pd.read_parquet(folder / "predictions.parquet").iloc[-1][["label", "correct"]].tolist() == [
        "brand new",
        False,
    ]
    page = (folder / "report.html").read_text()
    assert "unseen in training count as errors: 1" in page
    assert "A simpler confidence was used" in page


def test_rare_classes_reach_the_certification_rows(tmp_path):
    rows = [(f"common {n}", "ab"[n % 2]) for n in range(800)] + [(f"rare {n}", f"r{n % 200}") for n in range(800)]
    dataset = load(toy.write_csv(tmp_path / "a.csv", rows), certify=0.5)
    assert dataset.certify.to_frame()["text"].str.startswith("rare").mean() == pytest.approx(0.5, abs=0.1)


def test_two_stray_quotes_swallow_no_rows(tmp_path):
    rows = [('"I want', "a"), *((f"text {n}", "ab"[n % 2]) for n in range(40)), ('he said"', "b")]
    (tmp_path / "a.tsv").write_text("\n".join(map("\t".join, [("text", "label"), *rows])))
    assert rows_of(load(tmp_path / "a.tsv")) == sorted(rows)


def test_texts_from_one_template_stay_in_one_split_unless_there_is_nothing_else(tmp_path):
    rows = [(f"{text} order {n}", label) for text, label in toy.tickets(100) for n in (7, 4711)]
    dataset = load(toy.write_csv(tmp_path / "a.csv", rows), fold_digits=True)
    assert all(
        part.to_frame()["text"].str.endswith("4711").mean() == 0.5
        for part in (dataset.train, dataset.dev, dataset.test)
    )
    assert "differ only in their numbers" in told(load(toy.write_csv(tmp_path / "b.csv", ROWS), fold_digits=True))


def test_out_of_scope_texts_from_a_file_and_from_unseen_classes(train, tmp_path):
    (outside := tmp_path / "other.txt").write_text("play a song\n\nis it raining\n")
    file = toy.write_csv(tmp_path / "a.csv", toy.tickets(400))
    whole, dataset = load(file), load(file, unseen_classes=0.3, out_of_scope=str(outside))
    (gone,) = set(toy.TOPICS) - {label for _, label in rows_of(dataset)}
    held = whole.test.take([label == gone for label in whole.test.labels]).texts
    assert dataset.out_of_scope["test"] == ["play a song", "is it raining", *held]
    novelty = Run.open(train("dataset.unseen_classes=0.3", "mc.passes=0", file=file)).metrics["novelty"]
    assert novelty["novelty"]["auroc"] > 0.7
    assert {"energy", "mahalanobis", "neighbours"} < novelty.keys()
    with pytest.raises(SecondguessError, match="two must stay"):
        load(file, unseen_classes=0.9)


def test_a_text_is_in_one_of_the_users_files(tmp_path):
    new = [(f"new {n}", "no") for n in range(12)]
    main, test, dev = (
        toy.write_csv(tmp_path / f"{number}.csv", rows)
        for number, rows in enumerate((ROWS, ROWS[:3] + new[:6], ROWS[3:5] + new[5:]))
    )
    dataset = load(main, test=str(test), dev=str(dev))
    assert [*dataset.test.texts, *dataset.dev.texts] == [text for text, _ in new]
    assert (len(dataset.train), len(dataset.test)) == (60, 6)
    assert "test file that are also in the training file were left out: 3" in told(dataset)
    assert len(load(main, test=str(test), keep_repeats=True).test) == 9
    assert set(load(main, test=str(test), dev=str(test)).dev.texts) < {text for text, _ in ROWS}
    with pytest.raises(SecondguessError, match="tests nothing"):
        load(main, test=str(main))


def test_a_sheets_column_that_starts_late(tmp_path, monkeypatch):
    monkeypatch.setattr("secondguess.files.spreadsheets.WIDTH_WITHIN", 20)
    book = Workbook()
    for number, row in enumerate(ROWS):
        book.active.append([*row, "late" if number == 50 else None])
    book.save(tmp_path / "a.xlsx")
    assert (f"{ROWS[50][0]}\nlate", ROWS[50][1]) in rows_of(load(tmp_path / "a.xlsx", text="[#1,#3]", label="#2"))
