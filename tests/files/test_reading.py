"""Files as people have them, each read to the same 60 rows or refused with its cause."""

import bz2
import gzip
import json
import lzma
import shlex
import tracemalloc
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from secondguess import SecondguessError
from secondguess.data.logs import Log
from secondguess.data.reader import RowReader
from secondguess.data.user import UserFiles
from secondguess.files import columns, reading, streams
from secondguess.files.columns import ColumnSpec, distinct_names
from secondguess.files.guessing import guess
from secondguess.files.labels import joined_labels, label_key
from secondguess.files.reading import open_table
from secondguess.files.schema import Schema

CLASSES = ["billing", "delivery", "account"]
CLEAN = [(f"ticket number {n} came in today", CLASSES[n % 3]) for n in range(60)]
TEXTS = [text for text, _ in CLEAN]
HEADER = ("text", "label")
SWAPPED = [row[::-1] for row in CLEAN]
TEXT, LABEL = ColumnSpec("--text ", None, columns.TEXT), ColumnSpec("--label ", None, columns.LABEL, optional=True)


def grid(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def objects(rows):
    return "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows)


def changed(**rows):
    """The clean rows, but for those named by their line in a file with a header: `line5=...`."""
    return [rows.get(f"line{line}", row) for line, row in enumerate(CLEAN, 2)]


def book_of(rows):
    book = Workbook()
    for row in [HEADER, *rows]:
        book.active.append(row)
    return book


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Workbook):
            content.save(path)
        elif isinstance(content, pa.Table):
            pq.write_table(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def read(path, **settings):
    """The rows and the notes of a run."""
    notes = []
    rows = UserFiles(name="file", path=str(path), **settings).unsplit("classification", notes)[0]["train"]
    return list(zip(rows.texts, rows.labels, strict=True)), " ".join(map(str, notes))


def streamed(path, text=TEXT):
    """The texts and the notes of a prediction."""
    with open_table(path, [text]) as table:
        batches = RowReader(table, guess(table, Schema(), {"text": text})).batches()
        return [text for rows, _ in batches for text in rows.texts], " ".join(table.notes)


def class_labels(labels, feature):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    return pa.table({"text": TEXTS[: len(labels)], "label": labels}, metadata=metadata)


CSV = grid(HEADER, *CLEAN)
CLASS_LABEL = {"names": CLASSES, "_type": "ClassLabel"}
AS_CLEAN = {
    "joined.csv": "\ufeff" + grid(HEADER, *CLEAN[:30]) + "\ufeff" + grid(HEADER, *CLEAN[30:]),
    "joined and quoted.csv": grid(HEADER, *CLEAN[:30]) + '\ufeff"Text","LABEL"\n' + grid(*CLEAN[30:]),
    "joined.jsonl": "\ufeff" + objects(CLEAN[:30]) + "\ufeff" + objects(CLEAN[30:]),
    "titled.csv": grid(("Exported", "May"), ("By", "Ann"), (), ("message", "topic"), *CLEAN),
    "one item lists.jsonl": objects((text, [label]) for text, label in CLEAN),
    "list.jsonl": json.dumps([{"text": text, "label": label} for text, label in CLEAN], indent=1),
    "fasttext.txt": "".join(f"__label__{label} {text}\n" for text, label in CLEAN),
    "fasttext label last.txt": "".join(f"{text}\t__label__{label}\r\n\r\n" for text, label in CLEAN),
    "labelled.txt": grid(HEADER, *CLEAN, separator="\t"),
    "tickets.csv.gz": gzip.compress(CSV.encode()),
    "tickets.jsonl.bz2": bz2.compress(objects(CLEAN).encode()),
    "tickets.TSV.XZ": lzma.compress(grid(HEADER, *CLEAN, separator="\t").encode()),
    "class label.parquet": class_labels([n % 3 for n in range(60)], CLASS_LABEL),
    "class lists.parquet": class_labels([[n % 3] for n in range(60)], {"feature": CLASS_LABEL, "_type": "Sequence"}),
    "spaces before quotes.csv": grid(HEADER, *((text, f' "{label}"') for text, label in CLEAN)),
    "old mac.csv": CSV.replace("\n", "\r"),
    "blank columns.csv": grid(*((*row, *[""] * 2000) for row in [HEADER, *CLEAN])),
}


@pytest.mark.parametrize("name", AS_CLEAN)
def test_files_that_hold_the_clean_rows(write, name):
    path = write(name, AS_CLEAN[name])
    assert read(path)[0] == CLEAN
    assert streamed(path)[0] == TEXTS


REFUSED = {
    "swapped.csv": (grid(HEADER, *CLEAN[:30], HEADER[::-1], *SWAPPED[30:]), "line 32: .*another order"),
    "no header.tsv": (grid(*SWAPPED, separator="\t"), "dataset.label=#1 dataset.text=#2$"),
    "in data.csv": (grid(("note", "team"), *changed(line5=("question", "topic"))), "columns are 'note', 'team'"),
    "several.jsonl": (objects([*[("a", ["x"])] * 4, ("b", ["x", "y"])]), "line 5: .*A text takes one label"),
    "several.txt": ("__label__x a\n__label__x __label__y b\n", "line 2: .*A text takes one label"),
    "1252.csv": (grid(HEADER, *changed(line42=("café", "x"))).encode("cp1252"), "line 42: .*'CSV UTF-8'"),
    "1252.jsonl.gz": (gzip.compress(b'{"text": "a"}\n{"text": "caf\xe9"}'), "line 2: .*not UTF-8"),
    "deep.json": ("[" * 5000 + "]" * 5000, "deep.json has values nested"),
    "deep.jsonl": ('{"text":' * 5000 + "1" + "}" * 5000, "deep.jsonl has values nested"),
    "digits.jsonl": (objects(CLEAN[:1]) + '{"id": ' + "9" * 5000 + "}", "line 2: .*limit of 4,300 digits"),
    "digits.json": ('[{"id": ' + "9" * 5000 + "}]", "limit of 4,300 digits"),
    "blank cells.csv": ("text,label" + "," * 100_000 + "\n", "limit of 16,384 columns"),
    "keys.jsonl": ("".join(f'{{"{n}": 1}}\n' for n in range(17_000)), "limit of 16,384 columns"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-20], "cut.csv.gz is not a readable gz file"),
    "plain.csv.xz": (CSV, "not a readable xz file"),
    "empty.json": ("\n", "is empty"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_files_that_are_refused(write, name):
    content, message = REFUSED[name]
    with pytest.raises(SecondguessError, match=message):
        read(write(name, content))


STRAY = {
    "labelled": (HEADER, lambda n, text, label: (text, label)),
    "numbered": (("id", "text"), lambda n, text, label: (n, text)),
    "hardly labelled": (("id", *HEADER), lambda n, text, label: (n, text, label if n < 3 else "")),
    "sorted": (HEADER, lambda n, text, label: (text, "abcdefghijkl"[n // 5])),
}


@pytest.mark.parametrize("kind", STRAY)
@pytest.mark.parametrize("last", [14, 41])
@pytest.mark.parametrize("separator", ",;")
def test_stray_quotes_that_join_rows_are_refused(write, kind, last, separator):
    header, row = STRAY[kind]
    pairs = changed(line12=('"opens', "account"), **{f"line{last}": ('closes"', "account")})
    path = write("a.csv", grid(header, *(row(n, *pair) for n, pair in enumerate(pairs)), separator=separator))
    with pytest.raises(SecondguessError, match=f"line 12: a stray quote here and another on line {last} "):
        streamed(path)


@pytest.mark.parametrize("kind", STRAY)
@pytest.mark.parametrize(
    "text",
    [
        "Dear all,\nwell, it broke.\nYours,\nAnn",
        "It cost\n1,000 dollars",
        "It cost 1,000\nthanks",
        "Hello\nyes, it broke\nso, what now\nthanks, Ann",
        "roses are red,\n" * 12 + "the end",
        "well, yes\n" * 12 + "the end",
    ],
)
def test_real_line_breaks_are_one_text(write, kind, text):
    header, row = STRAY[kind]
    pairs = changed(line12=(f'"{text}"', "account"))
    path = write("a.csv", grid(header, *(row(n, *pair) for n, pair in enumerate(pairs))))
    assert streamed(path)[0] == [*TEXTS[:10], text, *TEXTS[11:]]


def test_cells_keep_their_spaces(write):
    with open_table(write("a.csv", 'text,note\n  late  ,"he said, ""no"", "\n'), [TEXT]) as table:
        assert [row.cells for row in table.rows] == [["  late  ", 'he said, "no", ']]


@pytest.mark.parametrize("block", [1, 2, 7])
def test_no_line_is_cut_where_a_block_ends(write, monkeypatch, block):
    monkeypatch.setattr(streams, "BLOCK", block)
    path = write("a.txt", "\ufeffa\r\n\r\n\ufeffb\x0cc\rd\u2028e\n\ufefff")
    with open_table(path, [TEXT]) as table:
        assert [row.cells[0] for row in table.rows] == ["a", "", "b\x0cc", "d\u2028e", "f"]


@pytest.mark.parametrize("form", ["csv", "tsv", "txt", "jsonl", "json"])
def test_an_endless_line_is_refused_in_little_memory(write, monkeypatch, form):
    monkeypatch.setattr(streams, "MAX_LINE", 100_000)
    monkeypatch.setattr(reading, "MAX_DOCUMENT", 100_000)
    path = write(f"a.{form}.gz", gzip.compress(b"a" * 1_000_000) * 20)
    tracemalloc.start()
    with pytest.raises(SecondguessError, match="the limit of"), open_table(path, [TEXT]) as table:
        list(table.rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


@pytest.mark.parametrize("cell", ["crushed\nqty\t2", "qty\t2\ncrushed", "a\t1\r\nb\t2\r\nc"])
def test_a_cell_with_a_tab_and_a_line_break(write, cell):
    path = write("a.tsv", grid(HEADER, *changed(line9=(f'"{cell}"', "account")), separator="\t"))
    assert read(path)[0] == changed(line9=(cell, "account"))


def test_bare_quotes_on_neighbouring_lines_join_no_rows(write):
    rows = changed(line9=('"opens', "account"), line10=('closes"', "billing"))
    assert read(write("a.tsv", grid(HEADER, *rows, separator="\t")))[0] == rows


def test_columns_by_position(write):
    rows = [(f"{text}, really", label) for text, label in CLEAN]
    path = write("a.tsv", grid(*(row[::-1] for row in rows), separator="\t"))
    found, notes = read(path, label="#1", text="#2")
    assert found == rows
    assert "line 1 was read as data" in notes
    assert streamed(path, TEXT._replace(chosen="#2"))[0] == [text for text, _ in rows]
    with pytest.raises(SecondguessError, match=r"  --text '#2'$"):
        streamed(path)
    with pytest.raises(SecondguessError, match="no '#3' column"):
        read(path, label="#1", text="#3")
    assert read(write("headed.csv", CSV), text="#1", label="#2")[0] == CLEAN
    assert read(write("named so.csv", grid(("#2", "#1"), *CLEAN)), text="#2", label="#1")[0] == CLEAN


def test_a_run_says_which_columns_it_took(write):
    rows = [(n, text, ("shop", "app")[n % 2], label) for n, (text, label) in enumerate(CLEAN)]
    notes = read(write("a.csv", grid(("ID", "Tweet", "Target", "Stance"), *rows)))[1]
    assert "the texts are in 'Tweet' and the labels in 'Target'" in notes
    assert "could be labels: 'Stance'." in notes
    assert "2 classes: 'app', 'shop'" in notes


def test_whole_numbers_are_one_class_however_written(write):
    rows, notes = read(write("a.csv", grid(HEADER, *((TEXTS[n], f"{n % 3}{'.0' * (n > 9)}") for n in range(60)))))
    assert [label for _, label in rows] == ["0", "1", "2"] * 20
    assert "'1.0' as '1'" in notes
    apart = ["007", "7", "1.1", "1.10", "10", "1", "a1", "a2", "v1.0", "v1"]
    assert len(set(map(label_key, apart))) == len(apart)
    assert label_key(" Late  ＰＡＲＣＥＬ") == label_key("late parcel")


def test_a_mark_in_a_name_makes_no_two_labels():
    assert joined_labels(["['a']", "['b']", "['a', 'b']", "C", "C#", "Sci/Tech"]) == ["['a', 'b']"]


def test_the_size_limit_counts_unpacked_bytes(write, monkeypatch):
    path = write("a.csv.gz", gzip.compress(CSV.encode()))
    monkeypatch.setattr("secondguess.files.reading.MAX_BYTES", len(CSV))
    assert read(path)[0] == CLEAN
    monkeypatch.setattr("secondguess.files.reading.MAX_BYTES", len(CSV) - 1)
    with pytest.raises(SecondguessError, match="limit of 1 GB, unpacked"):
        read(path)


def test_a_class_of_minus_one_is_no_label(write):
    assert read(write("a.parquet", class_labels([0, 1, -1], CLASS_LABEL)))[0] == CLEAN[:2]


def test_formula_errors_are_no_labels(write):
    rows = [(text, label if n % 10 else "#N/A") for n, (text, label) in enumerate(CLEAN)]
    for path in (write("a.xlsx", book_of(rows)), write("a.csv", grid(HEADER, *rows))):
        found, notes = read(path)
        assert found == [row for n, row in enumerate(CLEAN) if n % 10]
        assert "2: a formula error" in notes


def test_a_workbooks_carriage_return_is_a_line_break(write):
    rows = read(write("a.xlsx", book_of(changed(line2=("wrong_x000D_\nthanks, id_x2024_", "billing")))))[0]
    assert rows == changed(line2=("wrong\nthanks, id_x2024_", "billing"))


def test_a_hidden_sheet_and_far_cells_are_passed_over(write):
    book = book_of(CLEAN)
    book.active["XFD5"] = book.active["A1048576"] = " "
    hidden = book.create_sheet("old", 0)
    for row in [HEADER, ("outdated", "x")]:
        hidden.append(row)
    hidden.sheet_state, book.active = "hidden", 1
    with open_table(write("a.xlsx", book), [TEXT, LABEL]) as table:
        assert [tuple(row.cells) for row in table.rows] == CLEAN


@pytest.mark.parametrize(
    ("number", "form", "shown"),
    [(7, "General", "7"), (7, "000", "007"), (1234, "000", "1234"), (21340001, r"00000\-0000", "02134-0001")],
)
def test_a_number_is_read_with_the_zeros_that_a_sheet_shows(write, number, form, shown):
    book = book_of(changed(line3=("agent", number)))
    book.active["B3"].number_format = form
    assert read(write("a.xlsx", book))[0][1] == ("agent", shown)


def rewritten(path, change, added=None):
    """The workbook, after `change` to the XML of each part."""
    with zipfile.ZipFile(path) as book:
        parts = {name: change(book.read(name).decode()) for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, content in (parts | (added or {})).items():
            book.writestr(name, content)
    return path


def test_escapes_are_decoded_once_in_the_shared_strings_that_excel_writes(write):
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    strings = '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><t>{}</t></si></sst>'

    def share(xml):
        xml = xml.replace('t="inlineStr"><is><t>shared</t></is>', 't="s"><v>0</v>')
        return xml.replace("</Types>", f'<Override PartName="/xl/strings.xml" ContentType="{kind}"/></Types>')

    stored = strings.format("a_x0020_b_x000C_c_x005F_x0020__xD83D__xDE00_")
    path = rewritten(write("a.xlsx", book_of([("shared", "a")])), share, {"xl/strings.xml": stored})
    assert streamed(path)[0] == ["a b\x0cc_x0020_😀"]


def test_a_strict_workbook_is_refused_by_name(write):
    def strict(xml):
        xml = xml.replace("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml")
        return xml.replace("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument")

    with pytest.raises(SecondguessError, match=r"Strict Open XML.*save it as 'Excel Workbook'"):
        read(rewritten(write("a.xlsx", book_of(CLEAN)), strict))


def test_a_cut_sheet_is_refused_by_name(write, tmp_path):
    with zipfile.ZipFile(write("a.xlsx", book_of(CLEAN))) as whole, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for member in whole.namelist():
            cut.writestr(member, whole.read(member)[: 5000 if "sheet1" in member else None])
    with pytest.raises(SecondguessError, match=r"cut\.xlsx is not a readable xlsx file"):
        read(tmp_path / "cut.xlsx")


def test_a_txt_file_without_columns_has_one_text_a_line(write):
    lines = ["question, if I may", "", 'a "quote', "text", "one, two, three"]
    with open_table(write("a.txt", "\r\n".join(lines)), [TEXT, LABEL]) as table:
        assert (TEXT.find(table.header, "a.txt"), LABEL.find(table.header, "a.txt")) == (0, None)
        assert [(row.number, table.text(row, 0)) for row in table.rows] == list(enumerate(lines, 1))
    with pytest.raises(SecondguessError, match=r"(?s)a tab in every line.*separator=tab$"):
        streamed(write("b.txt", grid(*SWAPPED, separator="\t")))
    assert streamed(write("d.txt", "Exported,May\ntext,label\nlate,a\n"))[0] == ["late"]
    with pytest.raises(SecondguessError, match="line 3: 3 cells"):
        streamed(write("c.txt", grid(HEADER, *changed(line3=("well, no", "billing")))))


def test_an_optional_column_is_required_once_it_is_named():
    assert LABEL.find(["Topic", "text"], "a.csv") == 0
    with pytest.raises(SecondguessError, match="no 'gold' column"):
        LABEL._replace(chosen="gold").find(["Topic", "text"], "a.csv")


def test_a_folder_with_a_subfolder_for_each_class(write, tmp_path):
    for n, (text, label) in enumerate(CLEAN):
        write(f"all/train/{label}/{n}.txt", f"{text}\n")
    for junk in ("README.txt", "billing/._0.txt", ".git/a.txt", "billing/picture.png"):
        write(f"all/train/{junk}", b"\xff")
    source = UserFiles(name="file", path=str(tmp_path / "all/train"))
    assert sorted(read(source.path)[0]) == sorted(CLEAN)
    before = source.load("classification").checksums
    write("all/train/billing/0.txt", "edited")
    assert source.load("classification").checksums != before
    with pytest.raises(SecondguessError, match=r"whose subfolders are the classes, such as .*train\.$"):
        read(tmp_path / "all")
    with pytest.raises(SecondguessError, match="is a folder, with neither"):
        read(tmp_path / "all/train/billing")


def test_a_folder_of_parquet_parts(write, tmp_path):
    frame = pd.DataFrame(CLEAN, columns=HEADER)
    write("parts/part-0.parquet", pa.table(frame[:30].to_dict("list")))
    write("parts/part-1.parquet", pa.table(frame[30:][["label", "text"]].to_dict("list")))
    write("parts/_SUCCESS", "")
    assert read(tmp_path / "parts")[0] == CLEAN
    frame.to_parquet(tmp_path / "by class.parquet", partition_cols=["label"])
    assert sorted(read(tmp_path / "by class.parquet")[0]) == sorted(CLEAN)
    write("parts/users.parquet", pa.table({"name": ["Ann"]}))
    with pytest.raises(SecondguessError, match=r"users\.parquet has other columns"):
        read(tmp_path / "parts")


@pytest.mark.parametrize("name", ["data/{}-00000-of-00001.parquet", "default/{}/0000.parquet", "my set-{}.parquet"])
def test_the_splits_of_a_hugging_face_folder_stay_apart(write, tmp_path, name):
    splits = {"train": CLEAN[:36], "validation": CLEAN[36:48], "test": CLEAN[48:]}
    for split, rows in splits.items():
        write(f"set/{name.format(split)}", pa.table(pd.DataFrame(rows, columns=HEADER)))
    with pytest.raises(SecondguessError, match="holds the splits") as refusal:
        read(tmp_path / "set")
    words = shlex.split(str(refusal.value).splitlines()[-1])
    proposed = dict(word.removeprefix("dataset.").split("=") for word in words)
    assert list(proposed) == ["path", "dev", "test"]
    assert [read(path)[0] for path in proposed.values()] == list(splits.values())


def test_splits_in_several_parts_need_folders_of_their_own(write, tmp_path):
    for name in ("train-0", "train-1", "test-0"):
        write(f"set/{name}.parquet", pa.table(pd.DataFrame(CLEAN, columns=HEADER)))
    with pytest.raises(SecondguessError, match=r"(?s)Move each split.*path=\S*set/train dataset.test=\S*set/test$"):
        read(tmp_path / "set")
    (tmp_path / "set/test-0.parquet").unlink()
    assert read(tmp_path / "set")[0] == CLEAN * 2


def test_logged_answers_and_lines_stay_with_their_rows(write):
    rows = [(text, label, label.upper(), 0.5 + n / 200) for n, (text, label) in enumerate(changed(line3=("a b", "")))]
    path = write("a.csv", grid((*HEADER, "prediction", "confidence"), *(map(str, row) for row in rows)))
    dataset = Log(name="file", path=str(path)).load("classification")
    assert (dataset.unlabelled.texts, len(dataset.train) + len(dataset.test)) == (["a b"], 59)
    for part in (dataset.train, dataset.test):
        found = zip(part.texts, part.labels, part.logged.answers, part.logged.confidence, strict=True)
        assert list(found) == [rows[line - 2] for line in part.columns["line"]]


def test_own_columns_get_distinct_and_short_names():
    assert distinct_names(["id", "text", "", ""], ["text"]) == ["id", "input_text", "unnamed", "input_unnamed"]
    names = distinct_names(["unnamed_9", *[""] * 16_000], ["text"])
    assert len(set(names)) == 16_001
    assert max(map(len, names)) < 20
