"""Calibrated regions."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from benchmarks import error_rates
from pybrainmix._core.compute import blocks


@pytest.fixture(scope="module")
def study():
    return pbm.datasets.simulate(48, 12_000, regions={"neuron": 10, "glia": 5}, seed=1)


@pytest.fixture
def adata(study):
    adata = study.betas()
    pbm.tl.deconvolve(adata, study.panel)
    return adata


def hunt(adata, n_resamples=99, **options):
    return pbm.tl.bumphunt(adata, "diagnosis", n_resamples=n_resamples, **options)


@pytest.mark.parametrize("missing", [0, 0.05])
def test_regions_are_found_in_their_own_cell_type_alone(study, adata, missing):
    adata.X[np.random.default_rng(0).random(adata.shape) < missing] = np.nan
    regions = hunt(adata, covariates=["age", "sex"])
    matched, n_false = study.recovery(regions)
    assert n_false == 0
    np.testing.assert_allclose(matched["estimate"], matched["effect"], atol=0.06)
    exact = study.regions.merge(regions.astype({"chrom": str}), on=["chrom", "start", "end"])
    assert len(exact) >= 12
    assert regions["fwer"].min() == 0.01
    assert (regions[["p_value", "fdr"]] > 0).all(axis=None)
    assert regions[["p_value", "fwer", "fdr"]].apply(lambda p: p.is_monotonic_increasing).all()


def test_threads_blocks_and_probe_order_change_nothing(adata, monkeypatch):
    adata = adata[:, :1900].copy()
    expected = hunt(adata, model="M1")
    assert not expected.equals(hunt(adata, model="M1", seed=1))
    monkeypatch.setattr(blocks, "probe_block_size", lambda _: 37)
    monkeypatch.setenv("PYBRAINMIX_THREADS", "3")
    shuffled = adata[:, np.random.default_rng(0).permutation(adata.n_vars)].copy()
    pd.testing.assert_frame_equal(hunt(shuffled, model="M1"), expected, rtol=1e-3)


def test_lone_probes_count_and_unplaced_ones_do_not(adata):
    adata.var["chrom"] = adata.var["chrom"].astype(str)
    adata.var.loc[adata.var_names[:20], "chrom"] = "chr0"
    adata.var.loc[adata.var_names[20], ["chrom", "pos"]] = ["chr5", 99_000_000]
    adata.var.loc[adata.var_names[21], "pos"] = pd.NA
    adata.var["gene"] = np.where(np.arange(adata.n_vars) == 20, "APP;BIN1", None)
    adata.X[:, :22] = (
        0.4 + 0.2 * (adata.obs[["diagnosis"]].to_numpy() == "case") + 0.01 * adata.X[:, :22]
    )
    regions = hunt(adata, model="M3")
    assert "chr0" not in set(regions["chrom"])
    lone = regions[regions["start"] == 99_000_000].iloc[0]
    assert list(lone[["n_probes", "fwer", "gene"]]) == [1, 0.01, "APP;BIN1"]


def test_two_against_two_states_its_limit(adata):
    with pytest.warns(UserWarning, match=r"few samples, the smallest attainable .* 0\.3"):
        regions = hunt(adata[:4].copy(), 999, model="M1")
    assert regions["fwer"].min() >= regions.attrs["smallest_fwer"] > 0.3


def test_memory_does_not_grow_with_resamples(adata):
    def peak(n_resamples):
        tracemalloc.start()
        hunt(adata, n_resamples, model="M1")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(5000) < 1.25 * peak(1000)


def test_bad_options(adata):
    with pytest.raises(ValueError, match="method='bumphunter'"):
        hunt(adata, cutoff=0.1)
    del adata.var["pos"]
    with pytest.raises(ValueError, match="manifest"):
        hunt(adata)


@pytest.mark.parametrize(
    ("made", "design"),
    [
        ({}, {}),
        ({"aged": True}, {"covariates": ["age"]}),
        ({"repeats": 2, "within": True}, {"block": "donor"}),
    ],
)
def test_fwer_on_real_cortex(data, made, design):
    # Of 60 studies at 5%, more than seven would have a region once in a hundred times.
    assert error_rates.any_region(data, 60, made, **design) <= 7 / 60


def test_modest_regions_in_real_cortex_are_found_where_bumphunter_finds_none(data):
    assert error_rates.power(data, 5) >= 0.7
    assert error_rates.power(data, 2, method="bumphunter") == 0
