import codecs
import io
import json
import subprocess
import sys
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

from secondguess import SecondguessError
from secondguess.files import spreadsheets
from secondguess.files.columns import ColumnSpec
from secondguess.files.reading import open_table
from secondguess.files.writing import write_csv, write_file

HEADER = ["text", "line", "confidence", "candidates", "top"]
TYPES = [str, int, float, [str], [{"label": str, "probability": float}]]
ROWS = [["=1+1", 2, 0.25, [], []], ["café", 3, 0.5, ["é", "b"], [{"label": "é", "probability": 0.5}]]]
AS_JSON = ['["é", "b"]', '[{"label": "é", "probability": 0.5}]']


def test_results_in_every_format(tmp_path):
    for form in ("csv", "jsonl", "parquet", "xlsx"):
        write_file(tmp_path / f"a.{form}", HEADER, [ROWS[:1], [], ROWS[1:]], TYPES)
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == records
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())) == records
    assert (tmp_path / "a.csv").read_text("utf-8").splitlines()[1:] == [
        "'=1+1,2,0.25,[],[]",
        'café,3,0.5,"[""é"", ""b""]","[{""label"": ""é"", ""probability"": 0.5}]"',
    ]
    sheet = load_workbook(tmp_path / "a.xlsx").active
    assert list(map(list, sheet.values)) == [HEADER, ["=1+1", 2, 0.25, "[]", "[]"], ["café", 3, 0.5, *AS_JSON]]
    assert sheet["A2"].data_type == "s"


def copied(path, ending):
    """The file's rows, read and written again."""
    with open_table(path, [ColumnSpec("", "text", ())]) as table:
        write_file(path.with_name(f"copy.{ending}"), table.header, [[row.cells for row in table.rows]], table.types)
    return path.with_name(f"copy.{ending}")


def test_a_csv_file_has_a_byte_order_mark_and_a_stream_has_none(tmp_path):
    write_file(tmp_path / "a.csv", ["text"], [[["café"]]])
    assert (tmp_path / "a.csv").read_bytes() == codecs.BOM_UTF8 + "text\r\ncafé\r\n".encode()
    assert json.loads(copied(tmp_path / "a.csv", "jsonl").read_text()) == {"text": "café"}
    stream = io.StringIO()
    write_csv(stream, ["text"], [[["café"]]])
    assert stream.getvalue() == "text\r\ncafé\r\n"


def test_only_cells_that_could_run_are_guarded_and_they_are_counted(tmp_path, capsys):
    harmless = ["+44 (0)20 7946 0000", "-5%", "@acme thanks!", "- late", "  spaces ", "-1+2", "a=f(1)", "\tx"]
    harmful = ["=A1", " =1+1", "+SUM(1)", "@sum (1)", "-2+LOG10(3)", "-1+cmd|x!A0", "+'[a.xls]b'!A1", "＝1"]
    write_file(tmp_path / "a.csv", ["text"], [[[cell] for cell in harmless + harmful]])
    assert (tmp_path / "a.csv").read_text("utf-8").splitlines()[1:] == harmless + [f"'{cell}" for cell in harmful]
    assert "leading apostrophe: 8." in capsys.readouterr().err


def test_json_has_null_for_a_nan_at_any_depth(tmp_path):
    rows = [[float("nan"), [0.5, float("nan"), {"a": float("inf")}]]]
    for form in ("jsonl", "csv"):
        write_file(tmp_path / f"a.{form}", ["x", "y"], [rows])
    assert (tmp_path / "a.jsonl").read_text() == '{"x": null, "y": [0.5, null, {"a": null}]}\n'
    assert (tmp_path / "a.csv").read_text("utf-8").splitlines()[1] == ',"[0.5, null, {""a"": null}]"'


NEVER = 253_402_300_799_000_000  # the last second of 9999, in microseconds


def test_far_times_and_uuids_are_written_back_as_they_came(tmp_path):
    until = pa.array([NEVER, 0], pa.timestamp("us", "Europe/Berlin"))
    ids = pa.array([bytes(range(16)), None], pa.uuid())
    both = pa.StructArray.from_arrays([ids, until], ["id", "until"])
    columns = {"text": ["a", "b"], "until": until, "id": ids, "all": pa.ListArray.from_arrays([0, 2, 2], both)}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert pq.read_table(copied(tmp_path / "a.parquet", "parquet")).equals(pq.read_table(tmp_path / "a.parquet"))
    first = json.loads(copied(tmp_path / "a.parquet", "jsonl").read_text().splitlines()[0])
    assert first["until"].startswith("10000-01-01 00:59:59")
    assert first["id"] == "00010203-0405-0607-0809-0a0b0c0d0e0f"


def test_sparks_last_day_stays_in_9999(tmp_path):
    table = pa.table({"text": ["a"], "until": pa.array([NEVER], pa.timestamp("us"))})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert json.loads(copied(tmp_path / "a.parquet", "jsonl").read_text())["until"] == "9999-12-31 23:59:59"


def test_a_workbook_keeps_what_excel_would_change(tmp_path):
    cells = [
        "#N/A",
        "007",
        "bell\x07 and\rreturn",
        "_x000D_",
        "a_x0020_b",
        "page\x0cbreak",
        10**17 + 1,
        datetime(2020, 1, 2, tzinfo=UTC),
    ]
    write_file(tmp_path / "a.xlsx", ["text"], [[[cell] for cell in cells]])
    assert {row[0].data_type for row in load_workbook(tmp_path / "a.xlsx").active} == {"s"}
    with open_table(tmp_path / "a.xlsx", [ColumnSpec("", "text", ())]) as table:
        assert [row.cells[0] for row in table.rows] == list(map(str, cells))


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (["text"], [["a"], ["a" * 32_768]], "32,767 characters in a cell, and row 3"),
        (["text"], [["a"]] * 3, "3 rows in a sheet"),
        (["text"] * 16_385, [], "16,384 columns"),
    ],
)
def test_excels_limits(tmp_path, monkeypatch, header, rows, message):
    monkeypatch.setattr(spreadsheets, "MAX_SHEET_ROWS", 3)
    with pytest.raises(SecondguessError, match=message):
        write_file(tmp_path / "a.xlsx", header, [rows])
    assert not list(tmp_path.iterdir())


def test_text_formats_import_nothing_heavy(tmp_path):
    code = """
import sys, pathlib
from secondguess.files import columns, reading, writing
for path in map(pathlib.Path, ["a.csv", "a.jsonl"]):
    writing.write_file(path, ["text"], [[["a"]]])
    for form in (None, "txt"):
        with reading.open_table(path, [columns.ColumnSpec("", None, columns.TEXT)], form) as table:
            assert list(table.rows)
print({"numpy", "pandas", "pyarrow", "openpyxl"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"
