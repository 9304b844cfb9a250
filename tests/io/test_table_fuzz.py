"""Seeded fuzzing of the table layout: damage gives our errors, and untidiness the same betas."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybrainmix as pbm

INPUTS = Path(__file__).parents[1] / "inputs"
SEEDS = [path.read_bytes() for path in sorted(INPUTS.glob("[a-e]*/*.*"))]
SEEDS += [b"id,age,cg01,cg02\nS1,54,0.1,0.5\nS2,67,0.2,0.6\n"]
PATCHES = [
    *(bytes([byte]) for byte in b',;\t |"\n\r#![]-.<%:0\0\x1e\x1f\xff'),
    *(
        b"",
        b"NA",
        b"cg01",
        b"1e999",
        b"9" * 30,
        b"\n\n",
        b",,,",
        b"GSM1",
        b"Beta",
        b"pos",
        b"[Data]\n",
    ),
]
READERS = {
    "table": pbm.io.read_table,
    "sheet": pbm.io.read_sample_sheet,
    "panel": pbm.panels.read,
    "samples": lambda path: pbm.io.read_table(INPUTS / "e-joins" / "betas.csv", samples=path),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "fuzzed.csv"


@settings(max_examples=250)
@given(
    seed=st.sampled_from(SEEDS),
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PATCHES)), max_size=4
    ),
    reader=st.sampled_from(["table", "table", *READERS]),
)
def test_damaged_tables_give_only_our_errors(path, seed, edits, reader):
    content = bytearray(seed)
    for share, length, patch in edits:
        at = int(share * len(content))
        content[at : at + length] = patch
    path.write_bytes(content)
    message = None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(fuzzed.csv|Left out)", UserWarning)
        try:
            result = READERS[reader](path)
        except ValueError as error:
            message = str(error)
    if message is not None:
        assert "fuzzed.csv" in message or "sample table" in message
    elif reader in ("table", "samples"):
        assert min(result.shape) > 0 or len(result.obsm["snps"])
        assert not (np.abs(result.X - 0.5) > 1).any()


@settings(max_examples=60)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(2, 5), st.integers(2, 5)),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    missing=st.sampled_from(["", "NA", "null", "-", "."]),
    above=st.sampled_from(["", "Betas\n", "# saved by hand\n\n", "[Header]\nv1\n[Data]\n"]),
    habits=st.sets(st.sampled_from(["turned", "quoted", "commas", "padded", "trailing", "gaps"])),
)
def test_untidy_tables_give_the_same_betas(
    path, seed, shape, delimiter, ending, missing, above, habits
):
    betas = np.random.default_rng(seed).random(shape).round(4)
    betas[-1, 0] = np.nan
    cells = np.empty((shape[0] + 1, shape[1] + 1), object)
    cells[0] = ["id", *(probes := [f"cg{i:08d}" for i in range(shape[1])])]
    cells[1:, 0] = samples = [f"S{i}" for i in range(shape[0])]
    mark = "," if "commas" in habits and (delimiter != "," or "quoted" in habits) else "."
    cells[1:, 1:] = [[missing if b != b else str(b).replace(".", mark) for b in r] for r in betas]
    form = '"{}"' if "quoted" in habits else " {} " if "padded" in habits else "{}"
    end = delimiter * ("trailing" in habits) + "\n" + (delimiter * 2 + "\n") * ("gaps" in habits)
    rows = cells if "turned" in habits else cells.T
    text = above + "".join(delimiter.join(map(form.format, row)) + end for row in rows)
    path.write_text(text, newline=ending)
    adata = pbm.io.read_table(path)
    assert (list(adata.obs_names), list(adata.var_names)) == (samples, probes)
    np.testing.assert_allclose(adata.X, betas, rtol=1e-6)
