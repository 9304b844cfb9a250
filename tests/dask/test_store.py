"""Streaming IDAT files into a store."""

import os

import anndata
import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix.io import _idat


@pytest.fixture
def load(idats, tmp_path):
    return lambda **options: pbm.io.read_idat(
        idats, manifest=idats / "manifest.csv", store=tmp_path / "cohort.zarr", **options
    )


@pytest.fixture
def scans(monkeypatch):
    """The samples read so far. Reading stops with Ctrl-C at the 40th."""
    read, scan = [], _idat._scan
    monkeypatch.setenv("PYBRAINMIX_THREADS", "1")

    def counted(headers, addresses, sample):
        read.append(sample)
        if len(read) == 40:
            raise KeyboardInterrupt
        return scan(headers, addresses, sample)

    monkeypatch.setattr(_idat, "_scan", counted)
    return read


def test_store_holds_what_memory_would(load, study, tmp_path):
    lazy, expected = load(), study.raw()
    stored = anndata.read_zarr(tmp_path / "cohort.zarr")
    np.testing.assert_array_equal(lazy.X.compute(), expected.X)
    for slot, keys in (("layers", ["detection_p", "beads"]), ("obsm", ["oob_green", "snps"])):
        for key in keys:
            np.testing.assert_array_equal(getattr(stored, slot)[key], getattr(expected, slot)[key])
    assert list(stored.obsm["snps"]) == list(expected.obsm["snps"])
    assert list(stored.obs["diagnosis"].cat.categories) == ["control", "case"]
    assert [step.name for step in provenance.steps(stored)] == ["read_idat"]
    with pytest.raises(FileExistsError, match="open_zarr"):
        load()
    with pytest.raises(ValueError, match="R engine works in memory"):
        load(engine="r")


def test_an_interrupted_load_is_not_opened_and_resumes(load, scans, study, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        load()
    with pytest.raises(FileNotFoundError, match="unfinished"):
        pbm.io.open_zarr(tmp_path / "cohort.zarr")
    with pytest.raises(ValueError, match="not a whole"):
        pbm.io.open_zarr(tmp_path / "cohort.zarr.unfinished")
    np.testing.assert_array_equal(load().X.compute(), study.raw().X)
    assert len(scans) - 40 <= 72 - 24
    assert not (tmp_path / "cohort.zarr.unfinished").exists()


def test_a_load_of_changed_files_starts_again(load, scans, idats):
    with pytest.raises(KeyboardInterrupt):
        load()
    os.utime(next(idats.glob("*.idat")))
    load()
    assert len(scans) == 40 + 72
