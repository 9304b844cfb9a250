"""A damaged h5ad file or zarr store is refused by name, and never read as data."""

import json
import shutil
import tracemalloc

import h5py
import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix.io._h5ad import read_h5ad


@pytest.fixture(scope="module")
def adata():
    adata = pbm.datasets.simulate(20, 300).betas()
    adata.layers["detection_p"] = np.zeros(adata.shape, np.float32)
    adata.obs["none"] = 0
    adata.strings_to_categoricals()
    return adata


@pytest.fixture(scope="module")
def whole(adata, tmp_path_factory):
    pytest.importorskip("dask")
    pbm.io.write_zarr(adata, path := tmp_path_factory.mktemp("whole") / "cohort.zarr")
    return path


@pytest.fixture
def store(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / whole.name)


@pytest.fixture
def file(adata, tmp_path):
    adata.write_h5ad(tmp_path / "cohort.h5ad")
    return tmp_path / "cohort.h5ad"


@pytest.mark.parametrize(
    "lost",
    [
        *("X/c/1/0", "layers/detection_p/c/0/0", "obs/age/c/0", "obs/diagnosis/codes/c/0"),
        *("X/zarr.json", "layers/detection_p/zarr.json", "layers/zarr.json"),
    ],
)
def test_a_lost_file_of_a_store(store, lost):
    (store / lost).unlink()
    with pytest.raises(ValueError, match=rf"cohort\.zarr.{lost.split('/')[0]}.* is damaged"):
        pbm.io.open_zarr(store)


def test_a_chunk_lost_after_opening(store):
    adata = pbm.io.open_zarr(store)
    (store / "X/c/1/0").unlink()
    with pytest.raises(ValueError, match="chunk c/1/0 is missing"):
        pbm.tl.differential(adata, "diagnosis", model="M1")


@pytest.mark.parametrize("chunk", ["X/c/0/0", "obs/age/c/0"])
def test_a_changed_bit(store, chunk):
    content = bytearray((store / chunk).read_bytes())
    content[len(content) // 2] ^= 1
    (store / chunk).write_bytes(content)
    with pytest.raises(ValueError, match=r"cohort\.zarr.* is damaged.*checksum"):
        pbm.io.open_zarr(store).to_memory()


@pytest.mark.filterwarnings("ignore")
def test_other_writers_may_leave_out_zeros_but_no_betas(adata, tmp_path):
    pytest.importorskip("dask")
    adata.write_zarr(store := tmp_path / "theirs.zarr")
    assert not pbm.io.open_zarr(store).layers["detection_p"].any().compute()
    next(path for path in (store / "X").rglob("0*") if path.is_file()).unlink()
    with pytest.raises(ValueError, match="X is damaged"):
        pbm.io.open_zarr(store)


def test_an_h5ad_file_cut_or_overwritten_anywhere(file):
    content, refused = file.read_bytes(), 0
    for start in np.random.default_rng(0).integers(len(content), size=15):
        file.write_bytes(content[:start])
        with pytest.raises(ValueError, match=r"cohort\.h5ad is damaged"):
            read_h5ad(file)
    for start in range(0, 2000, 100):
        file.write_bytes(content[:start] + bytes(100) + content[start + 100 :])
        try:
            read_h5ad(file)
        except ValueError as error:
            refused += "cohort.h5ad" in str(error)
    assert refused


@pytest.mark.parametrize("chunks", [None, (4, 300)])
def test_an_h5ad_file_whose_betas_were_never_written(file, chunks):
    with h5py.File(file, "r+") as opened:
        del opened["X"]
        opened.create_dataset("X", (20, 300), "f4", chunks=chunks)
        if chunks:
            opened["X"][:16] = 0.5
    with pytest.raises(ValueError, match="part of /X was never written"):
        read_h5ad(file)


def refused_in_little_memory(read, path):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="past the limit"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_small_h5ad_file_that_claims_gigabytes(file):
    with h5py.File(file, "r+") as opened:
        opened["uns"].create_dataset("filler", (10**9,), "f4", compression="gzip")
    refused_in_little_memory(read_h5ad, file)


def test_an_h5ad_file_that_holds_itself(file, monkeypatch):
    monkeypatch.setattr("pybrainmix.io._stored_size.MOST_ELEMENTS", 500)
    with h5py.File(file, "r+") as opened:
        opened["uns/again"] = opened["uns"]
    refused_in_little_memory(read_h5ad, file)


@pytest.mark.parametrize(("key", "shape"), [("obs/age", [10**9]), ("X", [10**6, 10**6])])
def test_a_small_store_that_claims_gigabytes(store, key, shape):
    metadata = store / key / "zarr.json"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"shape": shape}))
    refused_in_little_memory(pbm.io.open_zarr, store)


def test_a_compressed_h5ad_file_is_within_the_limit(adata, tmp_path):
    adata.write_h5ad(tmp_path / "small.h5ad", compression="gzip")
    np.testing.assert_array_equal(read_h5ad(tmp_path / "small.h5ad").X, adata.X)
