"""Tiny, gappy and flat data, under every kind of design. Warnings from NumPy would be errors."""

import numpy as np
import pytest
from anndata import AnnData

import pybrainmix as pbm
from benchmarks import studies

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DESIGNS = {
    "M1": {"model": "M1"},
    "M2": {},
    "M-values": {"model": "M3", "scale": "m"},
    "blocks": {"block": "donor", "covariates": "age"},
    "slides": {"technical": "slide"},
    "both": {"technical": "slide", "block": "donor", "model": "M3"},
    "three levels": {"variable": "stage", "block": "donor", "contrasts": "b - c"},
}


def study(n, n_probes=600):
    adata = studies.simulated(n, 2, 0, n_probes=n_probes, repeats=2, affected=0)
    adata.obs["slide"] = np.arange(n) // 8
    adata.obs["stage"] = np.array(list("abc"))[np.arange(n) // 2 % 3]
    adata.var["chrom"], adata.var["pos"] = "chr1", 100 * np.arange(1, n_probes + 1)
    return adata


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_gaps_flat_probes_and_double_precision(design):
    adata, rng = study(48), np.random.default_rng(0)
    betas = np.asfortranarray(adata.X, float)
    betas[rng.random(adata.shape) < 0.03] = np.nan
    betas[:, 0], betas[:, 1], betas[:, 2], betas[3:, 3] = np.nan, 0.5, 0, np.nan
    betas[adata.obs["group"] == "case", 4] = np.nan
    betas[:, 5:60][rng.random((48, 55)) < 0.6] = np.nan
    adata = AnnData(betas, adata.obs, adata.var, obsm=dict(adata.obsm))
    fit = pbm.tl.fit(adata, **{"variable": "group"} | design)
    sites = fit.sites()
    assert sites.loc[sites["probe"].isin(["0", "3"]), "p_value"].isna().all()
    assert not (sites.loc[sites["probe"].isin(["1", "2"]), "p_value"] < 0.5).any()
    assert sites["p_value"][60 : adata.n_vars].between(0, 1).all()
    assert sites["p_value"].min() > 1e-5 or "block" not in design
    assert fit.regions(n_resamples=30)["fwer"].between(0, 1).all()
    rates = fit.calibrate(n_resamples=2)["false_positive_rate"]
    # M1 takes the groups' difference in composition for effects.
    assert rates.between(*(0.2, 1) if design.get("model") == "M1" else (0.01, 0.1)).all()


@pytest.mark.parametrize(("cases", "controls"), [(1, 5), (2, 2), (3, 3)])
@pytest.mark.parametrize("n_probes", [1, 3, 2000])
def test_a_handful_of_samples(cases, controls, n_probes):
    adata = study(12, 2000)[: cases + controls, :n_probes].copy()
    adata.obs["group"] = ["case"] * cases + ["control"] * controls
    adata.X[:cases, 0] += 0.3
    sites = pbm.tl.differential(adata, "group", model="M1")
    assert sites["p_value"].between(0, 1).all()
    assert sites["p_value"][0] < 0.02
    assert sites["p_value"].min() >= {1: 0.005, 2: 5e-5, 3: 0}[cases] * (1 - 1e-9)


def test_an_effect_beyond_the_range_of_floats_keeps_its_standard_error():
    adata = study(400)
    adata.X[:, 0] = 0.2 + 0.6 * (adata.obs["group"] == "case") + adata.X[:, 0] / 100
    top = pbm.tl.differential(adata, "group", model="M3").iloc[0]
    assert top["p_value"] == top["fdr"] == 0
    assert 0 < top["se"] < 0.001


def test_a_stray_value_is_no_other_scale_but_a_whole_sample_is():
    adata = study(400)
    adata.X[0, :3] = -0.6
    assert pbm.tl.differential(adata, "group")["p_value"].notna().all()
    adata.X[0] *= 100
    with pytest.raises(ValueError, match="percentages"):
        pbm.tl.fit(adata, "group")
