import gzip

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix.io._cells import number
from pybrainmix.io._sheet import tidy_sheet

CLEAN = """Sample_Name,Sentrix_ID,Sentrix_Position,Sex,pH,Brain,Group
a,207961000000,R01C01,F,6.5,007,case
b,207961470046,R02C01,M,7,012,control
c,207961470046,R03C01,F,,130,case
"""
EXPECTED = pd.DataFrame(
    {
        "slide": ["207961000000", "207961470046", "207961470046"],
        "position": ["R01C01", "R02C01", "R03C01"],
        "Sample_Name": ["a", "b", "c"],
        "Sex": ["F", "M", "F"],
        "pH": [6.5, 7, np.nan],
        "Brain": ["007", "012", "130"],
        "Group": ["case", "control", "case"],
    },
    ["207961000000_R01C01", "207961470046_R02C01", "207961470046_R03C01"],
)


@pytest.fixture
def read(tmp_path):
    def read(text, name="sheet.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return pbm.io.read_sample_sheet(tmp_path / name)

    return read


def assert_clean(sheet):
    pd.testing.assert_frame_equal(sheet, EXPECTED, check_dtype=False)


SAVED = {
    "clean": CLEAN,
    "header block": "[Header],,\nDate,3/18/2012,\n,,\n[Data],,\n" + CLEAN + "[Notes]\nsee,below\n",
    "title": "Brains; all of them, 2024\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "BOM": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "row numbers": "".join(f"{i or ''},{row}\n" for i, row in enumerate(CLEAN.splitlines())),
    "minfi's names": CLEAN.replace("Sentrix_ID", "SLIDE").replace("Sentrix_Position", "array"),
    "barcode": CLEAN.replace("_ID", "Barcode_A").replace("_Position", " location"),
    "lower case": CLEAN.replace("R01C01", "r01c01"),
    "whole in scientific": CLEAN.replace("207961470046", "2.07961470046E+11"),
    "decimal slide": CLEAN.replace("207961470046", "207961470046.00"),
    "sexes": CLEAN.replace("R03C01,F", "R03C01,female").replace(",M,", ",m,"),
    "two sheets in one": CLEAN.replace("c,2", CLEAN.splitlines()[0] + "\nc,2"),
    "NA": CLEAN.replace(",,", ",N/A,"),
}


@pytest.mark.parametrize("form", SAVED)
def test_reads_as_the_clean_sheet(read, form):
    assert_clean(read(SAVED[form]))


def test_gzipped_and_workbook(read, tmp_path):
    assert_clean(read(gzip.compress(CLEAN.encode()), "sheet.csv.gz"))
    cells = EXPECTED.astype({"slide": int})
    with pd.ExcelWriter(tmp_path / "sheet.xlsx") as book:
        pd.DataFrame({"Read me": ["first"]}).to_excel(book, sheet_name="Notes")
        cells.to_excel(book, sheet_name="Samples", startrow=2, startcol=1, index=False)
    assert_clean(pbm.io.read_sample_sheet(tmp_path / "sheet.xlsx"))


def test_labels_get_their_commonest_spelling(read):
    groups = ["Case", "case", "case ", "NeuN +", "neun+", "1 12", "11 2"]
    rows = "".join(f"s{i},{group}\n" for i, group in enumerate(groups))
    found = read("Basename,Group\n" + rows)["Group"]
    assert list(found) == ["case", "case", "case", "NeuN +", "NeuN +", "1 12", "11 2"]


def test_rounded_slide_comes_from_the_basename(read):
    sheet = read("Slide,Array,Basename\n2.07961E+11,R01C01,D:\\idat\\207961470046_R01C01\n")
    assert sheet.loc["207961470046_R01C01", "slide"] == "207961470046"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("207961470046", "2.07961E+11"), r"2 \(b.*3 \(c.*rounded the slide number"),
        (CLEAN.replace("R02C01", ""), r"sample 2 \(b.*position is missing"),
        (CLEAN.replace("R03", "R02"), "more than one row for 207961470046_R02C01"),
        (CLEAN.replace("control", "control,old"), "more cells than the header"),
        (CLEAN.replace("6.5", '"6,500"'), "6,500, where the comma may mark"),
        ("Slide,Array,Basename\n207961470046,R02C01,207961470046_R01C01", "disagrees"),
        (CLEAN.splitlines()[0], "lists no samples"),
        ("a,b\n1,2\n", "not a sample sheet"),
        ("", "not a sample sheet"),
        (CLEAN.replace("control", "contrôle").encode("latin-1"), "not UTF-8"),
    ],
)
def test_refusals_name_the_file_and_cause(read, text, cause):
    with pytest.raises(ValueError, match=f"sheet.csv.*{cause}"):
        read(text)


def test_damaged_workbook_is_named(read):
    with pytest.raises(ValueError, match=r"sheet\.xlsx is not a workbook"):
        read(CLEAN, "sheet.xlsx")


def test_users_own_slide_and_position_survive(read, tmp_path):
    sheet = read("position,Slide,Sentrix_ID,Sentrix_Position,Case/Control\nleft,3,99001,R01C01,x\n")
    assert sheet.iloc[0].to_dict() == {
        "slide": "99001",
        "position": "R01C01",
        "position_2": "left",
        "Slide": 3,
        "Case_Control": "x",
    }
    sheet = read("Basename,Array\n9900110022_R01C01,EPIC\n")
    assert list(sheet.iloc[0]) == ["9900110022", "R01C01", "EPIC"]


def test_data_frames_keep_their_types_and_survive_h5ad(tmp_path):
    assert_clean(tidy_sheet(EXPECTED))
    assert list(tidy_sheet(pd.DataFrame({"age": [1, 2]}, ["x", "y"])).index) == ["x", "y"]
    given = EXPECTED.astype({"slide": float}).reset_index(drop=True)
    given["Group"] = pd.Categorical(given["Group"], ["control", "case"])
    given["died"] = pd.to_datetime(["2020-01-02", None, "2021-03-04"])
    given["smoker"], given["mixed"] = [True, None, False], [1, "two", None]
    anndata.AnnData(obs=tidy_sheet(given)).write_h5ad(tmp_path / "a.h5ad")
    back = anndata.read_h5ad(tmp_path / "a.h5ad").obs
    assert list(back.index) == list(EXPECTED.index)
    assert list(back["Group"].cat.categories) == ["control", "case"]
    assert list(back.iloc[0][["died", "smoker", "mixed"]]) == ["2020-01-02", True, "1"]


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("<1E-16", ".", 1e-16),
        ("0,25", ".", 0.25),
        ("\N{MINUS SIGN}2.5", ".", -2.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("1.234,5", ".", 1234.5),
        ("12 345", ".", 12345),
        ("0.123", ",", 0.123),
        ("1_000", ".", None),
        ("1.2.3", ".", None),
    ],
)
def test_numbers(cell, mark, value):
    assert number(cell, mark) == value


@pytest.mark.parametrize(
    ("name", "rows", "first", "column", "value"),
    [
        ("58496_samplesheet.csv", 2, "203020790069_R04C01", "Sample_Name", 140058),
        ("GSE147391_GPL21145_samplesheet.csv", 16, "203175700025_R01C01", "gender", "Female"),
        ("GSE69852_samplesheet.csv", 2, "9247377093_R02C01", "Sample_Name", "AdultLiver1"),
        ("SampleSheet.csv", 6, "5723646052_R02C02", "age", 83),
        ("lung_test_set.csv", 8, "7990895118_R03C02", "Sample_Well", "E09"),
        ("sampleSheet.example.csv", 24, "207961470046_R01C01", "Cell_Type", "NeuNpos"),
    ],
)
def test_real_sheets(data, name, rows, first, column, value):
    sheet = pbm.io.read_sample_sheet(data / "sheets" / name)
    assert (len(sheet), sheet.index[0], sheet[column].iloc[0]) == (rows, first, value)
    assert list(sheet["slide"] + "_" + sheet["position"]) == list(sheet.index)
