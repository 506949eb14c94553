import bz2
import csv
import gzip
import io
import lzma
import tarfile
import tracemalloc
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.data.encoding import decode
from deper_jax.data.study import attention_table
from deper_jax.data.tables import file as table_file
from deper_jax.data.tables.file import TableFile
from deper_jax.data.tables.rows import read_table
from deper_jax.errors import DeperError

ROWS = st.lists(
    st.tuples(
        st.sampled_from(["007", "NA", "1e5", "p 1"]),
        st.sampled_from(["a café, a cat", 'a 5" nail; red', "two\nlines", "=1+1", "x\ty|z"]),
        st.floats(-2000, 2000).map(lambda value: round(value, 4)),
    ),
    min_size=1,
    max_size=6,
)


@st.composite
def saved(draw):
    """Rows, their numbers in a spreadsheet, and the file as some program would save them."""
    rows, delimiter = draw(ROWS), draw(st.sampled_from(",;\t|"))
    point, case = draw(st.sampled_from(".,")), draw(st.sampled_from([str, str.upper, str.title]))
    order = draw(st.permutations(range(4)))
    lines = draw(st.lists(st.sampled_from([[], ["Pilot, May"], ["", "", "", ""]]), max_size=3))
    lines.append([case(("id", "text", "x", "note")[i]) for i in order])
    numbers = []
    for name, text, x in rows:
        lines += [[]] * draw(st.integers(0, 1))
        lines.append([(name, text, str(x).replace(".", point), "-")[i] for i in order])
        numbers.append(len(lines))
    text, ending = io.StringIO(), draw(st.sampled_from(["\n", "\r\n"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerows(lines)
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]))
    return rows, numbers, text.getvalue().encode(encoding)


def read(folder, data, **options):
    (path := folder / "saved.csv").write_bytes(data)
    rows = list(read_table(path, ["id", "text", "x"], **options))
    return [(r["id"], r["text"], r.as_float("x")) for r in rows], [r.number for r in rows]


@given(saved())
def test_any_way_of_saving_gives_the_same_rows(tmp_path_factory, table):
    rows, numbers, data = table
    assert read(tmp_path_factory.getbasetemp(), data) == (rows, numbers)


@given(rows=ROWS, lost=st.integers(1, 40))
def test_a_cut_file_loses_no_row_in_silence(tmp_path_factory, rows, lost):
    text, cut = io.StringIO(), []
    csv.writer(text, lineterminator="\n").writerows([(*row, "-") for row in rows])
    kept = text.getvalue().encode()[:-lost]
    try:
        found, _ = read(
            tmp_path_factory.getbasetemp(), b"id,text,x,note\n" + kept, on_cut_off=cut.append
        )
    except DeperError as error:
        assert "double quote" in str(error)
    else:
        begun = len(list(csv.reader(io.StringIO(kept.decode(errors="replace")))))
        assert found == rows[: len(found)] and len(found) + len(cut) == begun


def test_a_large_file_is_read_in_pieces(tmp_path):
    decode("é".encode("cp1252"))  # The detector loads its models once.
    body = ("id,text\n" + f"a,{'b' * 998}\n" * 5000).encode()
    (path := tmp_path / "large.csv").write_bytes(body + "z,café\n".encode())
    tracemalloc.start()
    assert sum(row["text"] == "café" for row in read_table(path, ["id", "text"])) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(body) / 5

    path.write_bytes(body + "z,café\n".encode("cp1252"))
    assert list(TableFile(path).lines())[-1] == "z,café\n"
    path.write_bytes("é\n".encode() + body + "z,café\n".encode("cp1252"))
    with pytest.raises(DeperError, match="line 5003"):
        list(read_table(path, ["id", "text"]))


def test_limits_on_size(tmp_path, monkeypatch):
    (path := tmp_path / "table.csv").write_text("id," + "x" * 200)
    with pytest.raises(DeperError, match="over the limit"):
        TableFile(path, max_bytes=200)
    monkeypatch.setattr(table_file, "MAX_LINE", 100)
    with pytest.raises(DeperError, match="a line of over 100 characters"):
        list(read_table(path, ["id"]))

    book = openpyxl.Workbook()
    book.active.append(["x" * 30_000])
    book.save(path := tmp_path / "packed.xlsx")
    file = TableFile(path, max_bytes=20_000)
    with pytest.raises(DeperError, match="over the limit"):
        list(read_table(file, ["id"]))


def test_gzip_is_read_within_bounds(tmp_path, monkeypatch):
    packed = gzip.compress("id,text,x\na,café,1\n".encode("utf-16"))
    assert read(tmp_path, packed) == ([("a", "café", 1)], [2])
    with pytest.raises(DeperError, match="damaged or cut off"):
        read(tmp_path, packed[:-9])
    monkeypatch.setattr(table_file, "_RATIO_FROM", 10**5)
    with pytest.raises(DeperError, match="unpacks to over 200 times"):
        read(tmp_path, gzip.compress(b"\n" * 10**6))


def test_other_archives_are_named_as_compressed(tmp_path):
    text, zipped, tarred = b"id,text,x\n", io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("table.csv", text)
    with tarfile.open(fileobj=tarred, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("table.csv"))
    for data in (bz2.compress(text), lzma.compress(text), zipped.getvalue(), tarred.getvalue()):
        with pytest.raises(DeperError, match=r"is a compressed file.*Unpack it"):
            read(tmp_path, data)


def test_rows_past_the_limit_of_a_trial_are_excluded(load, monkeypatch):
    monkeypatch.setattr(attention_table, "MAX_PER_TRIAL", 2)
    rows = "p,a,.5,.5,3,1\nq,a,.5,.5,0,1\np,a,.5,.5,1,1\np,a,.5,.5,2,1\nq,a,.5,.5,1,1\n"
    study = load(
        "subject,image,description\np,a,x\nq,a,x\n",
        fixations="subject,image,x,y,start,duration\n" + rows,
    )
    assert [trial.fixations[:, 2].tolist() for trial in study.trials] == [[1, 2], [0, 1]]
    assert [exclusion.row for exclusion in study.excluded] == [2]
