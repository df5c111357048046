"""Whatever a file holds, reading it gives a table or a SecondguessError."""

import gzip
import io
import json
import zipfile
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secondguess import SecondguessError
from secondguess.data.logs import Log
from secondguess.files import columns
from secondguess.files.columns import ColumnSpec
from secondguess.files.reading import open_table
from secondguess.files.writing import write_csv, write_json_lines

quick = settings(max_examples=50, derandomize=True, deadline=None, database=None)

FRAME = pd.DataFrame({"text": ["late, again", "café"], "label": ["a", "b"], "n": [1, 2]})
PIECES = ["text", "label", "text,label\n", "text\tlabel\n", "__label__a ", "#1", "\ufeff", *',;\t|"\n\r \x00aé[]{}:']
KEYS = st.sampled_from(["text", "Text", "label", "", "\ud800", "0"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
WANTED = st.builds(
    lambda text, label, optional: [ColumnSpec("", text, columns.TEXT), ColumnSpec("", label, columns.LABEL, optional)],
    st.sampled_from([None, None, "a", "#1", "#2"]),
    st.sampled_from([None, None, "#1"]),
    st.booleans(),
)
EDITS = st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 3), st.binary(max_size=3)), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    FRAME.to_excel(folder / "whole.xlsx", index=False)
    FRAME.to_parquet(folder / "whole.parquet", store_schema=False)
    (folder / "whole.csv.gz").write_bytes(gzip.compress(FRAME.to_csv().encode(), mtime=0))
    return folder


def read_through(path, content, wanted):
    path.write_bytes(content)
    with suppress(SecondguessError), open_table(path, wanted) as table:
        rows = list(table.rows)
        assert all(len(row.cells) == len(table.header) for row in rows)
        for write in (write_csv, write_json_lines):
            write(io.TextIOWrapper(io.BytesIO(), "utf-8"), table.header, [[row.cells for row in rows]])
        text, label = (column.find(table.header, table.name) for column in wanted)
        for row in rows:
            assert isinstance(table.text(row, text), str)
            assert label is None or isinstance(table.label(row, label), str)


def edited(content, edits):
    for place, removed, added in edits:
        place %= len(content)
        content = content[:place] + added + content[place + removed :]
    return content


@quick
@given(st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).encode()) | st.binary(), WANTED)
def test_text(folder, content, wanted):
    for form in ("csv", "txt", "json", "jsonl"):
        read_through(folder / f"a.{form}", content, wanted)


@quick
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=3) | VALUES, max_size=3), WANTED)
def test_json(folder, values, wanted):
    read_through(folder / "a.json", json.dumps(values).encode(), wanted)
    read_through(folder / "a.json", "\n".join(map(json.dumps, values)).encode(), wanted)


PATHS = st.sampled_from([None, None, "label.0", "text.text", "prediction."])
CELLS = st.sampled_from(["a", "b", "some more words", 0.5, 1, "high", '{"a": 0.2, "b": 0.8}', "['a']"]) | VALUES


@quick
@given(
    st.lists(
        st.fixed_dictionaries(dict.fromkeys(["text", "label", "prediction", "score"], CELLS)), min_size=1, max_size=4
    ),
    st.fixed_dictionaries(
        dict.fromkeys(["text", "label", "prediction", "confidence", "scores"], PATHS)
        | {"extract": st.booleans(), "scale": st.sampled_from([None, "log", "[low,high]"])}
    ),
)
def test_logs(folder, records, options):
    (folder / "log.json").write_text(json.dumps(records * 4))
    for chosen in (options, {}):
        with suppress(SecondguessError):
            rows = Log(name="file", path=str(folder / "log.json"), **chosen).unsplit("classification", [])[0]["train"]
            assert len(rows.logged.answers) == len(rows)


@quick
@given(st.sampled_from(["xlsx", "parquet", "csv.gz"]), EDITS, WANTED)
def test_damaged_bytes(folder, form, edits, wanted):
    read_through(folder / f"a.{form}", edited((folder / f"whole.{form}").read_bytes(), edits), wanted)


@quick
@given(st.sampled_from(["xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"]), EDITS, WANTED)
def test_damaged_xml(folder, damaged, edits, wanted):
    content = io.BytesIO()
    with zipfile.ZipFile(folder / "whole.xlsx") as whole, zipfile.ZipFile(content, "w") as book:
        for member in whole.namelist():
            book.writestr(member, edited(whole.read(member), edits if member == damaged else []))
    read_through(folder / "a.xlsx", content.getvalue(), wanted)
