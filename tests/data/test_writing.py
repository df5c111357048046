import json
import subprocess
import sys
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

from secondguess import SecondguessError
from secondguess.files import spreadsheets
from secondguess.files.columns import ColumnSpec
from secondguess.files.reading import open_table
from secondguess.files.writing import write_file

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


def test_a_workbook_keeps_what_excel_would_change(tmp_path):
    cells = ["#N/A", "007", "bell\x07 and\rreturn", "_x000D_", 10**17 + 1, datetime(2020, 1, 2, tzinfo=UTC)]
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
