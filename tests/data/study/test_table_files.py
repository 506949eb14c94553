import gzip
import os

import openpyxl
import pytest

from deper_jax.data.study.study import Study
from deper_jax.errors import DeperError

TABLES = {
    "descriptions": "subject,image,description\np,a.png,A cat.\nq,a.png,A dog.\n",
    "fixations": "subject,image,x,y,start,duration\np,a.png,0.50,0.1,0,1\np,a.png,0.2,0.1,2,1\n",
    "boxes": "subject,image,x0,y0,x1,y1\np,a.png,0,0,0.50,1\np,a.png,0,0,0.2,1\n",
}


def save_workbook(path, *tables):
    book = openpyxl.Workbook()
    for table in tables:
        sheet = book.create_sheet()
        for line in table.splitlines():
            sheet.append([float(cell) if cell[0].isdigit() else cell for cell in line.split(",")])
    book.save(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((name, "") for name in ("fixation.csv", "Fixations (1).csv", "fixations.csv.csv")),
        *((name, "") for name in ("gaze.tsv", "fixatoins.csv", "p01_gaze.xlsx", "fixations.zip")),
        *((name, "") for name in ("box.csv", "bboxes.csv", "gaze/p01.csv", "data/fixations.csv")),
        ("Tabelle1.csv", TABLES["fixations"]),
        ("regions.txt", TABLES["boxes"]),
    ],
)
def test_attention_under_another_name_is_not_passed_over(load, name, content):
    path = load(TABLES["descriptions"]).path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(content)
    with pytest.raises(DeperError, match="seems to hold") as error:
        Study.load(folder := path.parents[name.count("/")])
    assert str(error.value).startswith(str(folder / name))


def test_attention_on_a_second_sheet_or_in_a_second_file(load):
    folder = load(TABLES["descriptions"]).path
    save_workbook(folder / "descriptions.xlsx", TABLES["descriptions"], TABLES["fixations"])
    with pytest.raises(DeperError, match=r"descriptions\.xlsx seems to hold fixations"):
        Study.load(folder)
    more = TABLES["fixations"].replace("p,", "q,")
    with pytest.raises(DeperError, match=r"fixations2\.csv is not read, but has fixations of 'q'"):
        load(**TABLES, folder="two", fixations2=more)


def test_backups_notes_and_lock_files_are_no_trouble(load):
    others = {"fixations_old": TABLES["fixations"], "gaze": "time,x,y\n", "~$boxes": ""}
    assert len(load(**TABLES, **others).trials) == 2
    folder = load(TABLES["descriptions"], folder="plain", people="subject,age\n", mailbox="").path
    (folder / "notes on gaze.txt").write_text("None was recorded.")
    assert len(Study.load(folder).trials) == 2


@pytest.mark.parametrize("stem", TABLES)
def test_two_formats_of_a_table_must_agree(load, stem):
    study = load(**TABLES)
    save_workbook(study.path / f"{stem}.xlsx", TABLES[stem])
    (study.path / f"{stem}.csv.gz").write_bytes(gzip.compress(TABLES[stem].encode()))
    assert Study.load(study.path).digest == study.digest
    edited = TABLES[stem].replace("cat", "cow").replace("0.2", "0.21")
    save_workbook(study.path / f"{stem}.xlsx", edited)
    with pytest.raises(DeperError, match=rf"{stem}\.csv and {stem}\.xlsx beside it differ.* 'p'"):
        Study.load(study.path)


@pytest.mark.parametrize("suffix", ["ods", "xlsm"])
def test_a_spreadsheet_that_is_not_read_must_not_be_the_newer(load, suffix):
    folder = load(**TABLES).path
    (folder / f"descriptions.{suffix}").touch()
    assert len(Study.load(folder).trials) == 2
    os.utime(folder / "descriptions.csv", (0, 0))
    with pytest.raises(DeperError, match=rf"\.{suffix} is not read, and was changed after"):
        Study.load(folder)
