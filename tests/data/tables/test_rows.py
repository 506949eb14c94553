import csv
import math
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.data.tables.rows import TableRow, read_table
from deper_jax.errors import DeperError

CLEAN = 'id,text,x\n007,"A café, „groß“",0.25\nNA,=1+1,-1.5\n'
VALUES = [("007", "A café, „groß“", 0.25), ("NA", "=1+1", -1.5)]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_table(path, ["id", "text"], ["x"], **options))

    return read


def values(rows):
    return [(row["id"], row["text"], row.as_float("x")) for row in rows]


DIALECTS = {
    "clean": CLEAN,
    "no last line break": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": "id;text;x\n007;A café, „groß“;0,25\nNA;=1+1;-1,5\n",
    "tabs": "id\ttext\tx\n007\tA café, „groß“\t0.25\nNA\t=1+1\t-1.5\n",
    "spaces": 'id, text, x\n007 , "A café, „groß“", 0.25\nNA, =1+1, −1.5\n',
    "header case": CLEAN.replace("id,text,x", "ID, Text ,X"),
    "other columns": ',x,id,note,text\n0,.25,007,,"A café, „groß“"\n1,-1.5,NA,?,=1+1\n',
    "trailing commas": 'id,text,x\n007,"A café, „groß“",0.25,\nNA,=1+1,-1.5,\n',
    "header ends in a comma": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("NA,", "\ufeffid,text,x\nNA,"),
    **{e: CLEAN.encode(e) for e in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_read_alike(read, dialect):
    assert values(read(DIALECTS[dialect])) == VALUES


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    rows = read('"Pilot" study; May\n\nid,text\na,"two\nlines, red, blue"\n,\n\nb,one\n')
    assert [(row.number, row["text"]) for row in rows] == [(4, "two\nlines, red, blue"), (7, "one")]
    assert "x" not in rows[0].cells and math.isnan(rows[0].as_float("x"))


def test_a_guessed_code_page_is_said(read, caplog):
    read("id,text\na,café\n".encode("cp1252"))
    assert "cp1252, with the characters é" in caplog.text


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for cells in (["Title"], [], ["ID", "Text", "X"], [7, "café", 0.25], [], [12.0, "#NAME?", 1]):
        sheet.append(cells)
    sheet["A4"].number_format = "000"
    book.save(path := tmp_path / "table.xlsx")
    rows = list(read_table(path, ["id", "text"], ["x"]))
    assert values(rows) == [("007", "café", 0.25), ("12", "", 1)]
    assert [row.number for row in rows] == [4, 6]

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(DeperError, match="'Data' and 'Data Copy'"):
        list(read_table(path, ["id", "text"]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("Title\nid,txt\na,b\n", "row 2: the header has no column 'text'"),
        ("id,text,Text\na,b,c\n", "two columns are named 'text'"),
        ("id,text\na,b\nc,red, blue\n", "row 3: there are more cells"),
        ("id,text,x\nc,red, blue,\na,b,\n", "row 2: there are more cells"),
        ('id,text\na,"open\nb,c\n', "row 2: a double quote"),
        ('id,text\na,"open\nb,c\nd,"e"\n', "row 2: a double quote"),
        ('id,text\na,"open\nb,c\nd,5 inches"\n', "row 2: a double quote"),
        ('id, text\na, "open\nb, c\nd, 5 inches"\n', "row 2: a double quote"),
        ('id,text\na, "open\nd, 5 inches"\n', "row 2: a double quote"),
        ('text, id\n"open, a\n5 inches", d\n', "row 2: a double quote"),
        ('id,text,x\na.png,"open\nb.png,5 inches",1\n', "row 2: a double quote"),
        ('id,text\na.png,"open\nb.PNG, 5 inches"\n', "row 2: a double quote"),
        ("id,text,\na,b,\nc,red, blue\n", "row 3: 'blue' is in a column without a name"),
        ("id;text;;\nc;red; blue;\n", "row 2: 'blue' is in a column without a name"),
        ('id,text\na,"Stop" sign\n', "row 2: a double quote"),
        ("id,text\na," + "b" * 200_000, "row 2: a cell has over"),
        ("id,text\na,b\nc", "row 3: the file ends"),
        ("id,text\na,café\n".encode() + "b,café\n".encode("cp1252"), "line 3: .* not UTF-8"),
        ("id,text\na,café\n".encode("cp1252") + "b,café\n".encode(), "line 2: .* not UTF-8"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
    ],
    ids=lambda value: value[:30],
)
def test_doubtful_tables_are_refused(read, content, message):
    with pytest.raises(DeperError, match=rf"table\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("last", [b"c", b'c,"red, bl', "c,café".encode()[:-1]])
def test_a_cut_off_row_can_be_reported(read, last):
    cut = []
    rows = read("id,text\na,é\n".encode() + last, on_cut_off=cut.append)
    assert ([row.number for row in rows], cut) == ([2], [3])


@pytest.mark.parametrize("text", ["abc", "inf", "1e999", "1_0", "1,234.5", "50%", "-nan"])
def test_what_is_no_number_is_refused(text):
    with pytest.raises(DeperError, match=r"t\.csv, row 7: x is"):
        TableRow(Path("t.csv"), 7, {"x": text}).as_float("x")


@given(
    texts=st.lists(st.text(' ,;\t|"\\\f\v\u2028é犬a')),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_csv_writes_comes_back(tmp_path_factory, texts, delimiter, encoding):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    assert [row["text"] for row in read_table(path, ["id", "text"])] == [t.strip() for t in texts]
