"""Each ingredient of the calibrated method, on data where its absence shows."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats

import pybrainmix as pbm
from benchmarks import studies
from benchmarks.studies import by_type


def noise(n, n_probes, seed=0, *, spacing=1000):
    """Two groups with no effect, at probes that are `spacing` bases apart."""
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame({"group": np.arange(n) % 2}, [f"s{i}" for i in range(n)])
    var = pd.DataFrame({"chrom": "chr1", "pos": spacing * (1 + np.arange(n_probes))})
    betas = rng.normal(0.5, 0.02, (n, n_probes)).astype(np.float32)
    return AnnData(betas, obs=obs, var=var.rename(index=str))


def test_a_covariate_acts_in_each_cell_type_and_a_technical_term_on_the_bulk():
    # So few probes age that no hidden factor can stand in for the missing terms.
    adata = studies.simulated(600, 2, 0, aged=0.03, affected=0)
    per_type, bulk = (
        by_type(pbm.tl.differential(adata, "group", max_factors=0, **{role: "age"}))
        for role in ("covariates", "technical")
    )
    aged = adata.var["aged"].to_numpy()
    assert np.mean(per_type[:, aged] < 0.05) < 0.1 < 0.4 < np.mean(bulk[:, aged] < 0.05)


def test_regions_resample_whole_donors():
    def called(seed, **design):
        donors = noise(16, 600, seed, spacing=100)
        adata = AnnData(donors.X.repeat(4, axis=0), var=donors.var)
        adata.X += noise(64, 600, seed + 100).X / 2 - 0.25
        adata.obs["group"] = donors.obs["group"].to_numpy().repeat(4)
        adata.obs["donor"] = donors.obs_names.repeat(4)
        regions = pbm.tl.bumphunt(adata, "group", model="M1", n_resamples=99, **design)
        return (regions["fwer"] <= 0.05).any()

    assert sum(called(seed, block="donor") for seed in range(20)) <= 3
    assert all(called(seed) for seed in range(3))


def test_smoothing_bridges_a_probe_without_an_effect():
    adata = noise(40, 600, spacing=100)
    adata.X[1::2, [300, 301, 303, 304]] += 0.04
    top = pbm.tl.bumphunt(adata, "group", model="M1", n_resamples=99).iloc[0]
    assert top["start"] <= adata.var["pos"].iloc[300] < adata.var["pos"].iloc[304] <= top["end"]


def test_the_fdr_of_regions_is_the_share_that_are_false():
    shares, counts = [], []
    for seed in range(8):
        adata = noise(60, 3000, seed)
        adata.X[1::2, :300] += 0.016
        regions = pbm.tl.bumphunt(adata, "group", model="M1", n_resamples=99, seed=seed)
        called = regions[regions["fdr"] <= 0.1]
        shares.append((called["start"] > adata.var["pos"].iloc[299]).mean())
        counts.append(len(called))
    # A tenth of the probes are not null, so 9% are expected.
    assert np.mean(shares) == pytest.approx(0.09, abs=0.025)
    assert min(counts) > 150


def test_the_prior_variance_follows_the_mean():
    adata = noise(8, 20_000)
    mean = np.linspace(0.05, 0.5, adata.n_vars, dtype=np.float32)
    adata.X = mean + (adata.X - 0.5) * mean * 4
    with_trend, without = (
        pbm.tl.differential(adata, "group", model="M1", trend=trend)["p_value"] < 0.05
        for trend in (True, False)
    )
    quiet, noisy = mean < 0.12, mean > 0.43
    assert with_trend[quiet].mean() == pytest.approx(with_trend[noisy].mean(), abs=0.015)
    assert without[noisy].mean() > 5 * without[quiet].mean()


def test_the_joint_fdr_counts_each_site_once():
    sites = pbm.tl.differential(studies.simulated(60, 3, 0), "group")
    expected = stats.false_discovery_control(by_type(sites, "p_joint")[0])
    np.testing.assert_allclose(by_type(sites, "fdr_joint"), np.tile(expected, (3, 1)))


def test_max_factors_limits_the_hidden_factors():
    adata = studies.simulated(200, 2, 0, batches=3, affected=0)
    found = [pbm.tl.differential(adata, "group", max_factors=k).attrs for k in (0, 2, 10)]
    assert [each["hidden_factors"] for each in found] == [0, 2, 3]
    inflation = [each["inflation"]["case vs control"]["neuron"] for each in found]
    assert inflation[2] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("column", "alpha"),
    [("detectable_effect", 0.01), ("detectable_effect_genome_wide", 0.01 / 4000)],
)
def test_the_detectable_effect_is_found_with_the_power_asked_for(column, alpha):
    adata = noise(30, 4000)
    options = {"model": "M1", "method": "ols"}
    table = pbm.tl.calibrate(adata, "group", alpha=0.01, power=0.6, n_resamples=2, **options)
    adata.X[1::2] += table[column].item()
    p = pbm.tl.differential(adata, "group", **options)["p_value"]
    assert (p < alpha).mean() == pytest.approx(0.6, abs=0.045)


def test_the_detectable_effect_allows_for_the_checks_on_influence():
    found = []
    for seed in range(3):
        adata = studies.simulated(30, 2, seed, affected=0)
        fit = pbm.tl.fit(adata, "group")
        effect = fit.detectable(alpha=1e-6)["detectable_effect"][0]
        se = by_type(fit.sites(), "se")[0]
        typical = np.abs(se / np.median(se) - 1) < 0.02
        planted = studies.with_betas(adata, adata.X - 0.2, adata.var, typical * effect)
        found.append(np.mean(by_type(pbm.tl.differential(planted, "group"))[0, typical] < 1e-6))
    assert np.mean(found) == pytest.approx(0.8, abs=0.1)


def test_nothing_is_detectable_genome_wide_in_a_group_of_two():
    adata = noise(12, 4000)
    adata.obs["group"] = np.arange(12) < 2
    table = pbm.tl.fit(adata, "group", model="M1").detectable().iloc[0]
    assert table["detectable_effect"] < 0.1 < table["detectable_effect_genome_wide"] == np.inf
