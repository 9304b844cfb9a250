"""One fit, and the questions put to it."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from benchmarks import studies
from pybrainmix.tl._model import hidden_structure

DESIGN = {"covariates": ["age"]}


@pytest.fixture
def adata():
    adata = studies.simulated(80, 2, 0, batches=1)
    adata.var["chrom"], adata.var["pos"] = "chr1", 200 * np.arange(1, adata.n_vars + 1)
    adata.obs["area"] = np.repeat(["cortex", "striatum"], 40)
    return adata


def test_one_denoising_serves_sites_and_regions_and_the_shorthands_agree(adata, monkeypatch):
    calls, denoise = [], hidden_structure.denoise
    monkeypatch.setattr(hidden_structure, "denoise", lambda *a: calls.append(1) or denoise(*a))
    fit = pbm.tl.fit(adata, "group", **DESIGN)
    sites, regions = fit.sites(), fit.regions(n_resamples=49, seed=3)
    assert len(calls) == 1
    for ours, shorthand in (
        (sites, pbm.tl.differential(adata, "group", **DESIGN)),
        (regions, pbm.tl.bumphunt(adata, "group", n_resamples=49, seed=3, **DESIGN)),
        (fit.calibrate(n_resamples=2), pbm.tl.calibrate(adata, "group", n_resamples=2, **DESIGN)),
    ):
        pd.testing.assert_frame_equal(ours, shorthand, check_exact=True)
        assert ours.attrs == shorthand.attrs


def test_it_shows_what_it_used(adata):
    fit = pbm.tl.fit(adata, "group", **DESIGN)
    effects = [f"group [case vs control] in {name}" for name in ("neuron", "glia")]
    assert list(fit.design) == ["neuron", "glia", "age", "age in glia", "factor_1", *effects]
    assert fit.design.index.equals(adata.obs_names)
    assert fit.hidden_factors.equals(fit.design[["factor_1"]])
    assert fit.proportions.equals(fit.design[["neuron", "glia"]])
    errors = [
        (w - adata.obsm["truth"]).std().max() for w in (fit.proportions, adata.obsm["proportions"])
    ]
    assert errors[0] < errors[1] / 2
    summary = repr(fit)
    assert len(summary.splitlines()) < 10
    assert all(word in summary for word in ("M2", "4,000 probes", "80", "case vs control", "age"))


def test_it_cannot_be_changed(adata):
    fit = pbm.tl.fit(adata, "group", **DESIGN)
    expected = fit.sites()
    with pytest.raises(AttributeError):
        fit.design = None
    for shown in (fit.design, fit.proportions, fit.hidden_factors, fit.sites()[["t"]].copy()):
        shown.iloc[:] = 0
    adata.obs["age"], adata.var["pos"] = 1, 1
    adata.obsm["proportions"].iloc[:] = 0.5
    pd.testing.assert_frame_equal(fit.sites(), expected)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).sites(), expected)
    adata.X[0] = 0.5
    with pytest.raises(ValueError, match="changed since"):
        fit.sites()


def test_strata_are_analysed_apart(adata):
    fit = pbm.tl.fit(adata, "group", by="area")
    sites, regions = fit.sites(), fit.regions(n_resamples=49)
    assert list(sites["stratum"].unique()) == list(fit.strata) == ["cortex", "striatum"]
    alone = pbm.tl.fit(adata[40:].copy(), "group")
    for ours, expected in ((sites, alone.sites()), (regions, alone.regions(n_resamples=49))):
        part = ours[ours["stratum"] == "striatum"].drop(columns="stratum")
        pd.testing.assert_frame_equal(
            part.reset_index(drop=True), expected, check_categorical=False
        )
    pd.testing.assert_frame_equal(fit.proportions[40:], alone.proportions)
    assert fit.strata["striatum"].sites().attrs["inflation"] == alone.sites().attrs["inflation"]


def test_it_works_out_of_core(adata, tmp_path):
    pytest.importorskip("dask")
    adata.obs.loc["s3", "age"] = np.nan
    pbm.io.write_zarr(adata, tmp_path / "study.zarr")
    design = DESIGN | {"by": "area", "missing": "drop", "model": "M3", "scale": "m"}
    on_disk, in_memory = (
        pbm.tl.fit(each, "group", **design)
        for each in (pbm.io.open_zarr(tmp_path / "study.zarr"), adata)
    )
    np.testing.assert_allclose(on_disk.sites()["t"], in_memory.sites()["t"], atol=1e-5)
    np.testing.assert_allclose(*(f.regions(n_resamples=49)["fwer"] for f in (on_disk, in_memory)))


def test_a_warning_points_at_the_users_line(adata):
    adata.obs["slide"] = adata.obs["group"] + (np.arange(80) // 40).astype(str)
    with pytest.warns(UserWarning, match="differs between slides") as said:
        pbm.tl.fit(adata, "group", model="M1")
    assert said[0].filename == __file__
