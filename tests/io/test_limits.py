"""Small files that stand for huge ones are refused quickly, in a process with little memory."""

import json
import os
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from isal import igzip

import pybrainmix as pbm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory")

# The caps are 1 GiB beyond what the imports took, and 30 CPU seconds for all the files together.
CAPPED = """
import json, resource, sys
from pathlib import Path
import pybrainmix as pbm
from pybrainmix.io._lists import read_names
readers = {"table": pbm.io.read_table, "sheet": pbm.io.read_sample_sheet,
           "panel": pbm.panels.read, "list": read_names}
taken = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (taken + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in Path(sys.argv[1]).iterdir():
    try:
        readers[path.name.partition("-")[0]](path)
    except ValueError as error:
        print(json.dumps([path.name, str(error)]), flush=True)
"""
HEAD = b"Basename,S1,S2\ncg01,0.1,0.2\n"
WIDE = b"Basename" + b"".join(b",S%d" % i for i in range(9000)) + b"\ncg01" + b",0.1" * 9000 + b"\n"
# By name: what the file starts with, what it then repeats, for how many MiB, and the refusal.
CASES = {
    "table-endless.csv.gz": (b"", b"a", 4096, "unpacks to over 100 times its size"),
    "table-zeros.csv.gz": (WIDE, b"cg01" + b",0" * 9000 + b"\n", 4096, "unpacks to over 100 times"),
    "table-line.csv.gz": (HEAD, b"a", 100, "line of over 67,108,864 characters"),
    "list-line.txt.gz": (b"", b"a", 100, "line of over 67,108,864 characters"),
    "table-blank.csv.gz": (b"", b"\n", 100, "100,000 lines or 256 MiB above its table"),
    "table-lines.csv.gz": (HEAD * 200, b"\n", 100, "over 10,000,000 lines"),
    "table-cells.csv.gz": (HEAD, b"0,", 30, "row of over 3,000,000 cells"),
    "table-late.csv.gz": (HEAD * 200, b"0,", 30, "row of over 3,000,000 cells"),
    "table-columns.csv.gz": (b"id" + b",S" * 300_000 + b"\ncg01", b",0.1", 1, "250,000 columns"),
    "table-samples.csv.gz": (b"id,cg01\n", b"S1,0.1\n", 100, "over 1,000,000 rows"),
    "sheet-rows.csv.gz": (HEAD, b"a,b,c\n", 20, "over 1,000,000 rows"),
    "sheet-text.csv.gz": (HEAD, b"a" * 20_000 + b"\n", 200, "over 128 MiB of text"),
    "sheet-padded.csv.gz": (WIDE, b"a,1\n", 1, "over 10,000,000 cells"),
    "panel-padded.csv.gz": (WIDE, b"a,1\n", 1, "over 10,000,000 cells"),
    "panel-large.json.gz": (b"{", b" " * 1000 + b"\n", 100, "over 64 MiB of text"),
    "panel-lists.json.gz": (b"[", b"[],", 60, "over 2,000,000 lists"),
    "panel-deep.json.gz": (b"", b"[", 1, "not a whole panel file"),
    "table-packed.xlsx.gz": (b"", b"\0", 4096, "workbook of over 256 MiB"),
}
STRAY_CELLS = {
    "table-far.xlsx": "XFD1048576",
    "sheet-far.xlsx": "CV300000",
    "panel-far.xlsx": "Z200000",
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (head, unit, mebibytes, _) in CASES.items():
        block = igzip.compress(unit * (2**20 // len(unit)))
        (folder / name).write_bytes(igzip.compress(head) + block * mebibytes)
    for name, cell in STRAY_CELLS.items():
        book = openpyxl.Workbook()
        book.active["A1"], book.active[cell] = "Basename", 1
        book.save(folder / name)
    command = [sys.executable, "-c", CAPPED, folder]
    env = os.environ | {"PYBRAINMIX_THREADS": "2"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", CASES)
def test_text_past_a_limit(refusals, name):
    assert name in refusals[name]
    assert CASES[name][-1] in refusals[name]


@pytest.mark.parametrize("name", STRAY_CELLS)
def test_a_stray_cell_far_from_the_table(refusals, name):
    assert f"{name} is not a workbook that can be read" in refusals[name]
    assert "limit" in refusals[name]


def test_a_row_as_wide_as_the_largest_array_is_read(tmp_path):
    probes = pd.Index([f"cg{i:08d}_TC21" for i in range(937_690)])
    rows = "".join(
        f"{name}{f',{beta}' * len(probes)}\n" for name, beta in (("a", 0.25), ("b", 0.5))
    )
    (tmp_path / "wide.csv").write_text(f"sample,{','.join(probes)}\n{rows}")
    adata = pbm.io.read_table(tmp_path / "wide.csv")
    assert adata.var_names.equals(probes)
    np.testing.assert_array_equal(adata.X.mean(axis=1), [0.25, 0.5])


def test_markers_of_unequal_length_are_not_padded(tmp_path):
    markers = [{"name": "cg01", "means": [0.5] * 1000}, {"name": "cg02", "means": [0.5]}]
    (tmp_path / "panel.json").write_text(json.dumps({"markers": markers}))
    with pytest.raises(ValueError, match="markers differ in length"):
        pbm.panels.read(tmp_path / "panel.json")
