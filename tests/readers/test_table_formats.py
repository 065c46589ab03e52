import json
import lzma
import zipfile
from compression import bz2, gzip, zstd
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nlbench
from nlbench import Table, UsageError
from nlbench.readers.formulas import escape_formula, unescape_formula
from nlbench.results.csv_writer import format_csv

COLUMNS = {
    "id": ["007", "-a", "9007199254740993"],
    "note": ['a "big", old\ntree', "5 € à l’unité", ""],
    "label": ["NA", "élm", "None"],
}
FRAME = pd.DataFrame(COLUMNS)
CSV = FRAME.to_csv(index=False, lineterminator="\n")
TSV = FRAME.to_csv(index=False, lineterminator="\n", sep="\t")
JSON_LINES = FRAME.to_json(orient="records", lines=True, force_ascii=False)


def read_columns(source):
    table = Table(source)
    return {column: table.read_texts(column).tolist() for column in table.columns}


def write_file(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


FILES = {
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.TSV.BZ2": bz2.compress(TSV.encode()),
    "a.jsonl.xz": lzma.compress(JSON_LINES.encode()),
    "a.csv.zst": zstd.compress(CSV.encode()),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "unicode.txt": TSV.encode("utf-16"),
    "big-endian.csv": ("\ufeff" + CSV).encode("utf-16-be"),
    "excel.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "mac.csv": CSV.replace("\n", "\r"),
    "lines.json": JSON_LINES,
    "array.json": FRAME.to_json(orient="records", indent=2),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_cells(name):
    assert Table.claims(write_file(name, FILES[name]))
    assert read_columns(name) == COLUMNS


def test_other_sources_are_not_claimed():
    Path("images.csv").mkdir()
    assert not any(map(Table.claims, ["a.npz", "a.tar.gz", Path("images.csv"), (1, 2)]))


def test_a_zip_archive_must_hold_one_table():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("export/rows.jsonl", JSON_LINES)
        archive.writestr("__MACOSX/export/._rows.jsonl", "metadata")
    assert read_columns("a.zip") == COLUMNS
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("test.csv", CSV)
    with pytest.raises(UsageError, match=r"holds 2 files \(export/rows.jsonl, test.csv\)"):
        Table("a.zip")


def test_the_encoding_is_detected_from_the_whole_file():
    content = ("a,label\n" + "1,oak\n" * 40_000 + "2,élm\n").encode("cp1252")
    assert read_columns(write_file("a.csv", content))["label"][-1] == "élm"


def test_lists_become_json_and_objects_become_columns():
    records = [
        {"votes": ["élm", "oak"], "meta": {"site": 3}, "seen": True},
        {"votes": None, "meta": {"site": None}, "seen": False},
    ]
    write_file("a.jsonl", "\n".join(map(json.dumps, records)))
    duckdb.read_json("a.jsonl").write_parquet("a.parquet")
    expected = {"votes": ['["élm","oak"]', ""], "meta.site": ["3", ""], "seen": ["true", "false"]}
    for source in ("a.jsonl", "a.parquet", pd.DataFrame(records)):
        assert read_columns(source) == expected


@pytest.mark.parametrize("header", ["text,label", "\ufefftext,label", '\ufeff"Text","Label"'])
def test_a_repeated_header_is_no_row(header):
    write_file("a.csv", f"text,label\nlabel,a\n{header}\ntext,b\n")
    assert read_columns("a.csv") == {"text": ["label", "text"], "label": ["a", "b"]}


def test_a_row_of_numbers_that_equals_the_header_is_kept():
    assert read_columns(write_file("a.csv", "0,1\n1,0\n0,1\n")) == {
        "0": ["1", "0"],
        "1": ["0", "1"],
    }


def test_unquoted_tsv_keeps_the_rows_between_quotation_marks():
    texts = ['"It began', "plain", 'and ended"', '"never closed', "last"]
    write_file("a.tsv", "label\ttext\n" + "".join(f"a\t{text}\n" for text in texts))
    assert read_columns("a.tsv")["text"] == texts


def test_harmless_quotation_marks_and_long_cells_are_read():
    write_file("a.csv", f'text,label\n12" pipe,a\n "x, y" ,b\n"{"z" * 200_000}",c\n')
    assert read_columns("a.csv")["text"] == ['12" pipe', "x, y", "z" * 200_000]


def test_a_quoted_cell_that_spans_complete_rows_is_reported():
    with pytest.warns(UserWarning, match="lines 2 to 7 are read as one row"):
        Table(write_file("a.csv", 'label,text\na,"x\n' + "b,y\n" * 4 + 'c,12"\n'))


def test_a_total_row_is_left_out():
    with pytest.warns(UserWarning, match="left out as a total"):
        table = Table(write_file("a.csv", "id,size,label\n1,2,a\n2,3,b\nTotal,5,\n"))
    assert table.read_numbers("size").tolist() == [2, 3]


BAD_FILES = {
    "last.csv": ('a,b\n1,x\n2,"y', "line 3 has a stray quotation mark"),
    "open.csv": ('a,b\n1,"x\ny"\n\n2,"y\n3,z\n', "line 5 has a stray quotation mark"),
    "reopened.csv": ('a,b\n1,"x\n2,y\n3,"z, w"\n', "line 2 has a stray quotation mark"),
    "swapped.csv": ("a,b\n1,x\nb,a\ny,2\n", "line 3 is a second header"),
    "fused.csv": ("a,b\n1,x\n2,x\n3,ya,b\n4,z\n", "on line 4, .* more cells than the header"),
    "cut.jsonl": ('{"a": 1}\n{"a": \n{"a": 3}\n', "JSON that starts on line 2"),
    "scalar.jsonl": ('{"a": 1}\n2\n', "line 2 .*an object for each row"),
    "cut.csv.gz": (FILES["a.csv.gz"][:-9], "cannot read cut.csv.gz"),
    "plain.csv.zst": (CSV, "cannot read plain.csv.zst"),
    "plain.parquet": (CSV, "cannot read plain.parquet as a table"),
    "binary.csv": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not UTF-8, UTF-16 or Windows"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_names_the_cause(name):
    content, cause = BAD_FILES[name]
    with pytest.raises(UsageError, match=cause):
        Table(write_file(name, content))


@pytest.mark.parametrize(
    ("delimiter", "texts", "expected"),
    [
        (",", ["1,234", "1,234.5", "-$2", "(3.5)", "4-"], [1234, 1234.5, -2, -3.5, -4]),
        (",", ["1,234", "0,5"], [1.234, 0.5]),
        (",", ["1.234", "7", "１．５", "#DIV/0!"], [1.234, 7, 1.5, np.nan]),
        (";", ["1.234", "1.234,5", "1'000"], [1234, 1234.5, 1000]),
        (";", ["1,234", "7"], [1.234, 7]),
        (";", ["1.234", "0.5", "7"], [1.234, 0.5, 7]),
    ],
)
def test_the_column_decides_what_a_separator_means(delimiter, texts, expected):
    pd.DataFrame({"a": texts, "b": "x"}).to_csv("a.csv", sep=delimiter, index=False)
    assert Table("a.csv").read_numbers("a") == pytest.approx(expected, nan_ok=True)


def test_a_wide_table_is_read():
    values = np.arange(3 * 5000).reshape(3, -1)
    pd.DataFrame(values).add_prefix("f").to_csv("a.csv", index=False)
    table = Table("a.csv")
    assert np.array_equal(np.transpose([table.read_numbers(c) for c in table.columns]), values)


def test_signed_labels_and_ids_are_written_unchanged():
    values = ["-1", "+1", "-1.5e+3", "-", "-aX_9-q", "@ann", "+44 20 7946", "'tis", "-a/b.png"]
    assert format_csv(pd.DataFrame({"id": values})).splitlines()[1:] == values


def test_formulas_are_escaped_in_cells_and_headers_and_read_back():
    values = ["=1+1", "-2+3", "+SUM(A1)", "@SUM(A1)", "-cmd|'/c calc'!A0", "'=x"]
    text = format_csv(pd.DataFrame({"=a": pd.Categorical(values), "b": -1}))
    assert text.splitlines() == ["'=a,b", *(f"'{value},-1" for value in values)]
    assert read_columns(write_file("a.csv", text))["=a"] == values


@given(st.text("'=-+@a1( "))
def test_escaping_is_reversible(text):
    assert unescape_formula(escape_formula(text)) == text


def test_report_reads_the_same_formats_and_earlier_escapes():
    text = "dataset,noise,seed,method,accuracy\nd,n,0,'-x,0.5\nd,n,0,é,0.75\n"
    table = nlbench.report(write_file("a.csv.gz", gzip.compress(text.encode("utf-16")))).table
    assert dict(zip(table.method, table.accuracy, strict=True)) == {"-x": 0.5, "é": 0.75}
