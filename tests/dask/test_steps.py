"""Every step gives the same answer on a store as in memory."""

import gc

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core.compute import blocks


def assert_same(lazy, expected):
    assert blocks.is_lazy(lazy.X)
    np.testing.assert_allclose(lazy.X.compute(), expected.X, atol=1e-6)
    for name in ("meth", "beads"):
        np.testing.assert_allclose(lazy.layers[name].compute(), expected.layers[name], rtol=1e-6)
    assert lazy.obs_names.equals(expected.obs_names)
    assert lazy.var_names.equals(expected.var_names)


def main_job(adata, panel):
    pbm.pp.qc(adata)
    adata = pbm.pp.pfilter(adata)
    pbm.pp.dasen(adata, groupby="sex")
    pbm.tl.deconvolve(adata, panel)
    design = {"variable": "diagnosis", "covariates": "age"}
    return (
        adata,
        pbm.tl.differential(adata, **design),
        pbm.tl.bumphunt(adata, **design, n_resamples=50),
    )


@pytest.fixture(scope="module")
def raw(study):
    adata = study.raw()
    adata.layers["detection_p"][20] = 1
    adata.layers["meth"][3, 100:140] = np.nan
    return adata


@pytest.fixture(scope="module")
def expected(raw, study):
    return main_job(raw.copy(), study.panel)


@pytest.mark.filterwarnings("ignore:.*zarr", "ignore::zarr.errors.ZarrUserWarning")
@pytest.mark.parametrize("chunks", ["ours", (72, 700), (3, 6000), (72, 6000), (25, 1111)])
def test_main_job_whatever_the_chunks(raw, study, expected, tmp_path, chunks):
    path = tmp_path / "raw.zarr"
    if chunks == "ours":
        pbm.io.write_zarr(raw, path)
    else:
        import zarr

        raw.copy().write_zarr(path)
        group = zarr.open_group(path, mode="r+", use_consolidated=False)
        for key, values in [("X", raw.X), *((k, v) for k, v in raw.layers.items() if k)]:
            parent = group if key == "X" else group["layers"]
            anndata.io.write_elem(parent, key, values, dataset_kwargs={"chunks": chunks})
    before = {file: file.stat().st_mtime_ns for file in path.rglob("*")}

    adata, sites, regions = main_job(pbm.io.open_zarr(path), study.panel)
    assert adata.n_obs == 71
    assert_same(adata, expected[0])
    pd.testing.assert_frame_equal(*(a.obs.select_dtypes("number") for a in (adata, expected[0])))
    for ours, theirs in zip((sites, regions), expected[1:], strict=True):
        pd.testing.assert_frame_equal(
            ours, theirs, check_categorical=False, check_dtype=False, rtol=1e-4
        )
    assert before == {file: file.stat().st_mtime_ns for file in path.rglob("*")}


@pytest.fixture
def lazy(raw, tmp_path):
    pbm.io.write_zarr(raw, tmp_path / "raw.zarr")
    return pbm.io.open_zarr(tmp_path / "raw.zarr")


def test_other_preprocessing(raw, lazy):
    def steps(adata):
        adata = pbm.pp.filter_probes(adata, cross_hybridising=False, snps=False)
        pbm.pp.noob(adata)
        return pbm.pp.collapse_replicates(adata)

    assert_same(steps(lazy), steps(raw))


def test_pending_work_is_saved_in_a_store_that_anndata_reads(raw, lazy, tmp_path):
    both = [pbm.pp.pfilter(adata) for adata in (lazy, raw)]
    for adata in both:
        pbm.pp.dasen(adata)
    pbm.io.write_zarr(both[0], tmp_path / "new.zarr")
    back = anndata.read_zarr(tmp_path / "new.zarr")
    assert_same(both[0], back)
    np.testing.assert_allclose(back.X, both[1].X, atol=1e-6)
    np.testing.assert_array_equal(back.obsm["oob_red"], both[1].obsm["oob_red"])
    with pytest.raises(FileExistsError):
        pbm.io.write_zarr(lazy, tmp_path / "raw.zarr")


def test_scratch_stores_go_with_their_matrix(lazy, study, tmp_path):
    pbm.pp.dasen(lazy)
    pbm.tl.deconvolve(lazy, study.panel)
    pbm.tl.differential(lazy, "diagnosis")
    assert len(list((tmp_path / "scratch").iterdir())) == 1
    lazy.X = lazy.layers["meth"]
    gc.collect()
    assert not list((tmp_path / "scratch").iterdir())


def test_most_of_a_store_is_read_in_place(study, tmp_path, monkeypatch):
    monkeypatch.setenv("PYBRAINMIX_SCRATCH", str(scratch := tmp_path / "spills"))
    monkeypatch.setattr("pybrainmix._core.compute.tiles._WIDTHS", (256, 256))
    scratch.mkdir()
    pbm.io.write_zarr(adata := study.betas(), tmp_path / "betas.zarr")
    kept = np.arange(1, adata.n_obs), np.flatnonzero(np.arange(adata.n_vars) % 7)
    part, expected = (
        blocks.select(pbm.io.open_zarr(tmp_path / "betas.zarr").X, *kept),
        adata[kept[0]].X[:, kept[1]],
    )
    strips = blocks.over_probes(
        lambda _, block: block, part, [np.s_[0:300], np.s_[300:700]], label=""
    )
    np.testing.assert_array_equal(np.hstack(list(strips)), expected[:, :700])
    np.testing.assert_array_equal(
        blocks.take_probes(part, np.array([900, 3])), expected[:, [900, 3]]
    )
    assert not list(scratch.iterdir())


def test_a_store_out_of_reach_is_an_error_not_zeros(lazy, tmp_path):
    (tmp_path / "raw.zarr").rename(tmp_path / "moved.zarr")
    with pytest.raises(FileNotFoundError, match="shared file system"):
        pbm.pp.pfilter(lazy)
    with pytest.raises(FileNotFoundError, match="no zarr store"):
        pbm.io.open_zarr(tmp_path / "raw.zarr")


def test_the_r_engine_says_that_it_works_in_memory(lazy):
    with pytest.raises(ValueError, match="memory"):
        pbm.pp.dasen(lazy, engine="r")
