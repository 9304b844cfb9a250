"""False and true genome-wide hits: small versions of benchmarks/genome_wide.py."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import special, stats

import pybrainmix as pbm
from benchmarks import genome_wide, studies
from benchmarks import hard_designs as hard
from benchmarks.genome_wide import fit, null_rates, ours
from benchmarks.studies import by_type
from pybrainmix._stats.model.attribution import Tested as Effect
from pybrainmix._stats.model.attribution import type_fdr
from pybrainmix._stats.model.influence import Influence
from pybrainmix._stats.model.linear import LeastSquares


@pytest.mark.parametrize("name", ["M2, 7 against 22", "M1, plaque load", "two mixtures a donor"])
def test_null_studies_on_real_residuals_rarely_hold_a_hit(data, name):
    made = [genome_wide.null_designs(data)[name](seed) for seed in range(30)]
    rates = null_rates(map(ours, made))
    # Of 30 studies at 5%, more than five would hold a hit three times in a thousand.
    assert (
        rates["false hit"] <= 5 / 30 < null_rates(ours(a, method="ols") for a in made)["false hit"]
    )
    assert 0.03 < rates["p < 0.05"] < 0.058


def test_effects_on_real_residuals_are_still_found(data):
    made = [hard.plaque_load(data, seed, effect=0.03) for seed in range(10)]
    default, plain = (
        genome_wide.found(made, (ours(a, method=method) for a in made))["p < 1e-4"]
        for method in ("calibrated", "ols")
    )
    assert default > 0.8 * plain > 0.4


def test_a_large_well_behaved_study_loses_next_to_nothing():
    adata = studies.exact(studies.simulated(400, 2, 0, affected=0.3))
    default, plain = (
        pbm.tl.differential(adata, "group", model="M3", method=method)
        for method in ("calibrated", "ols")
    )
    assert (default["p_value"] < 1e-6).sum() > 0.97 * (plain["p_value"] < 1e-6).sum() > 500
    assert (default["se"] / plain["se"]).median() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("model", ["M1", "M2"])
def test_unequal_spread(model):
    made = [hard.unequal_spread(seed, model=model, n_probes=4000) for seed in range(5)]
    rates = null_rates(map(ours, made))
    assert 0.04 < rates["p < 0.05"] < 0.06
    assert rates["at FDR 0.05"] == 0
    assert null_rates([ours(made[0], method="ols")])["p < 0.05"] > 0.1
    assert fit(made[0]).hidden_factors.empty


def test_regions_with_unequal_spread():
    assert (
        genome_wide.any_region(lambda seed: hard.unequal_spread(seed, n_probes=1000), 30) <= 5 / 30
    )


@pytest.mark.parametrize("gaps", [False, True])
def test_one_outlying_sample_makes_no_top_hit(gaps):
    adata = hard.unequal_spread(0, share=0, n_probes=3000)[:24].copy()
    adata.obs["x"] = np.r_[12, np.linspace(0, 2, 23)]
    adata.X[0, :25] += 0.4
    if gaps:
        adata.X[5::7, ::2] = np.nan
    default, plain = (fit(adata, method=method).sites() for method in ("calibrated", "ols"))
    assert plain["p_value"][:25].max() < 0.05 / len(plain)
    assert default["p_value"][:25].min() > 1e-4
    assert default["fdr"].min() > 0.05
    np.testing.assert_allclose(default["estimate"], plain["estimate"])
    np.testing.assert_allclose(
        default["p_value"], 2 * stats.t.sf(default["t"].abs(), default["df"]), rtol=1e-6
    )
    assert fit(adata).regions(n_resamples=199)["fwer"].min() > 0.05


@pytest.mark.parametrize("seed", range(4))
def test_the_repeats_equal_refits_without_the_samples(seed):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(16), rng.normal(size=16), rng.lognormal(size=16)])
    y, variance, df = design[:, 2] * 6 + rng.standard_t(3, 16), 1.5, 20

    def refit(rows):
        weights = np.linalg.pinv(design[rows])
        hat = design[rows] @ weights
        rest, a = y[rows] - hat @ y[rows], weights[2]
        sandwich = np.sum((a * rest) ** 2 / (1 - np.diag(hat)))
        return (a @ y[rows]) ** 2 / np.array([variance * a @ a, max(sandwich, variance * a @ a)])

    rows, expected = list(range(16)), []
    for discount in (0.1, 0.005, 5e-5):
        expected.append(discount * stats.f.sf(refit(rows)[1], 1, df))
        rows = min(([r for r in rows if r != out] for out in rows), key=lambda kept: refit(kept)[0])
    solver = LeastSquares(design, np.eye(3)[2:])
    influence, one = Influence(solver, None), np.ones(1)
    tests = one, variance * one, refit(list(range(16)))[:1], one, df * one
    least = influence.least_p(influence.residuals(y[:, None]), solver.contrasts, *tests)
    assert least.item() == pytest.approx(max(expected), rel=1e-3)


def test_effects_within_one_brain_region_are_found_and_placed():
    made = [hard.one_brain_region(seed, n_probes=4000, kinds="nng") for seed in range(3)]
    found = genome_wide.attributed(made)
    assert found["fdr", "neuron", "found"] > 1.3 * found["plain", "neuron", "found"]
    assert found["fdr", "glia", "found"] > 0.8
    assert found["fdr_site", "any", "found"] > 0.95
    assert found[["fdr", "fdr_site"]].xs("false", level=2).max() <= 0.07


def test_opposite_effects_are_found_among_others():
    adata = hard.one_brain_region(0, n_probes=4000, kinds="ngo")
    sites, opposite = fit(adata).sites(), (adata.var["neuron"] * adata.var["glia"] < 0).to_numpy()
    assert (by_type(sites, "fdr")[:, opposite] < 0.05).mean() > 0.85
    assert (by_type(sites, "p_shared")[0, opposite] < 0.05).mean() < 0.25


def test_the_table_says_which_sites_changed_and_where():
    sites = fit(hard.one_brain_region(0, n_probes=4000, kinds="ngo")).sites()
    neuron, glia = by_type(sites, "fdr") < 0.05
    expected = np.select(
        [neuron & glia, neuron, glia, by_type(sites, "fdr_site")[0] < 0.05],
        ["neuron+glia", "neuron", "glia", "undetermined"],
        "",
    )
    assert len(set(expected)) == 5
    assert list(sites["changed_in"]) == [*expected, *expected]


def test_the_shared_effect_is_that_of_m3():
    adata = studies.simulated(60, 3, 0, n_probes=300)
    m2, m3 = (pbm.tl.differential(adata, "group", model=m, method="ols") for m in ("M2", "M3"))
    np.testing.assert_allclose(by_type(m2, "estimate_shared")[1], m3["estimate"], atol=1e-10)


def test_hidden_batches_that_spare_the_cell_type_probes():
    made = [hard.hidden_batches(seed) for seed in range(3)]
    assert genome_wide.null_inflation(made, map(ours, made)) == pytest.approx(1, abs=0.05)
    assert genome_wide.null_inflation(made, (ours(a, max_factors=0) for a in made)) > 1.3


@pytest.mark.parametrize("design", [{}, {"block": "donor"}])
def test_the_order_of_samples_and_probes_changes_nothing(design):
    adata = studies.through_dasen(96, 0, 24_000)
    adata.obs["donor"] = np.arange(96) // 2
    adata.var["pos"] = adata.var["pos"] // 200 * 200 + 1
    rng = np.random.default_rng(0)
    shuffled = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy()
    first, second = (pbm.tl.fit(each, "group", **design) for each in (adata, shuffled))
    sites = [f.sites().set_index(["probe", "cell_type"]).sort_index() for f in (first, second)]
    assert sites[0].attrs["curved"] or design
    np.testing.assert_allclose(sites[0]["t"], sites[1]["t"], atol=2e-4)
    regions = [f.regions(n_resamples=99).head(50) for f in (first, second)]
    pd.testing.assert_frame_equal(*regions, rtol=0.01)
    assert regions[0]["fwer"].equals(regions[1]["fwer"])


def test_too_few_probes_are_refused_and_chosen_ones_can_be_tested():
    adata = studies.simulated(600, 2, 0, affected=0)
    chosen = adata.var_names[adata.var["specific"]][:150]
    with pytest.raises(ValueError, match=r"150 usable probes are too few.*sites\(probes="):
        pbm.tl.fit(adata[:, chosen].copy(), "group")
    fitted = pbm.tl.fit(adata, "group")
    some, every = fitted.sites(probes=chosen), fitted.sites()
    np.testing.assert_allclose(some["t"], every.loc[every["probe"].isin(chosen), "t"], rtol=1e-5)
    np.testing.assert_allclose(
        by_type(some, "fdr_joint")[0], stats.false_discovery_control(by_type(some, "p_joint")[0])
    )
    with pytest.raises(ValueError, match="lacks the probes cg1"):
        fitted.sites(probes=["cg1"])


def test_calibrate_sees_unequal_spread():
    adata = hard.unequal_spread(0, n_probes=2000)
    default, plain = (
        fit(adata, method=m).calibrate(n_resamples=10).iloc[0] for m in ("calibrated", "ols")
    )
    assert plain["false_positive_rate"] > 0.1
    assert default["false_positive_rate"] == pytest.approx(0.05, abs=0.01)
    assert default["false_hit_chance_genome_wide"] <= 0.2 < plain["false_hit_chance_genome_wide"]


def test_calibrate_with_blocks_on_real_betas(data):
    table = fit(hard.mixed_donors(data, 0, repeats=2)).calibrate(n_resamples=4)
    assert table["false_positive_rate"].between(0.02, 0.07).all()


def test_calibrate_takes_m1_with_a_rare_cell_type():
    adata = studies.simulated(60, 2, 0, n_probes=1000)
    adata.obsm["proportions"]["rare"] = 1e-4
    table = pbm.tl.calibrate(adata, "group", model="M1", n_resamples=2)
    assert table["false_positive_rate_specific"].item() > 0.5


def test_exact_duplicates_in_a_block_are_named():
    once = studies.simulated(20, 2, 0, n_probes=300)
    obs = pd.concat([once.obs, once.obs.rename("{}b".format)])
    with pytest.raises(ValueError, match=r"exact duplicates.*s0b \(of s0\)"):
        pbm.tl.fit(AnnData(np.tile(once.X, (2, 1)), obs), "group", model="M1", block="donor")


def test_a_single_repeated_donor_can_be_a_block():
    adata = studies.simulated(60, 2, 0, affected=0)
    adata.obs.loc["s2", "donor"] = "d0"
    sites = pbm.tl.differential(adata, "group", block="donor")
    assert (sites["p_value"] < 0.05).mean() == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize("probe", [0, 12_345])
def test_an_infinite_beta_is_named(probe):
    adata = studies.simulated(12, 2, 0, n_probes=50_000)
    adata.X[3, probe] = np.inf
    with pytest.raises(ValueError, match=f"beta of s3 at {probe} is infinite"):
        pbm.tl.differential(adata, "group", model="M1")


@pytest.mark.parametrize("correlation", [0.1, 0.5])
def test_the_screened_fdr_holds_in_a_type_without_effects(correlation):
    rng, one, called = np.random.default_rng(0), np.ones(300), []
    for _ in range(1500):
        own, rest = rng.normal(size=(2, 300))
        # A few sites changed in the other type, near the threshold of the screen.
        rest[:5] += 3.5
        shared = correlation * own + np.sqrt(1 - correlation**2) * rest
        tests = [
            Effect(z * se, se * one, 2 * special.ndtr(-np.abs(z)))
            for z, se in ((own, 1), (shared, correlation))
        ]
        called.append(type_fdr(*tests, np.inf * one, 2).min() < 0.05)
    assert np.mean(called) == pytest.approx(0.05, abs=0.015)
