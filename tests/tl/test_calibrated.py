"""The calibrated site model's error rates: small versions of benchmarks/error_rates.py."""

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from benchmarks import studies
from benchmarks.error_rates import bent_rates, site_rates, slopes


def rates(n, n_types=2, *, design=None, peers=False, count=4, **made):
    cohorts = (studies.simulated(n, n_types, seed, **made) for seed in range(count))
    return site_rates(cohorts, peers=peers, **design or {})


@pytest.mark.parametrize("n_types", [2, 3, 5])
@pytest.mark.parametrize("n", [40, 1000])
def test_error_in_the_proportions_costs_neither_validity_nor_power(n, n_types):
    found = rates(n, n_types, affected=0.15, count=4 if n == 40 else 2)
    assert found[["default", "joint", "other types"]].max() <= 0.065
    assert found["power"] >= 0.9 * found["exact power"]


def test_plain_models_fail_where_the_default_holds():
    found = rates(400, peers=True, count=2)
    assert found["M1"] > found["M3"] > found["M2"] > 0.12
    assert found["default"] <= 0.065


def test_a_covariate_may_act_in_one_cell_type():
    found = rates(400, aged=0.2, design={"covariates": ["age"]}, peers=True)
    assert found["aged"] <= 0.065
    assert found["M2"] > 0.3


@pytest.mark.parametrize(
    "made", [{"batches": 2}, {"affected": 0.15, "aligned": True}, {"specific": 0.02}]
)
def test_hidden_batches_mimicking_effects_and_few_informative_probes(made):
    found = rates(200, count=10, **made)
    assert found["default"] <= 0.065
    assert found["power"] >= 0.9 * found["exact power"]


@pytest.mark.parametrize("within", [False, True])
def test_several_samples_from_each_donor(within):
    found = rates(90, repeats=3, within=within, design={"block": "donor"})
    assert found[["default", "joint"]].max() <= 0.065


def test_ignoring_donors_would_inflate_the_error_rate():
    adata = studies.exact(studies.simulated(90, 2, 0, repeats=3, affected=0))
    blocked, plain = (
        pbm.tl.differential(adata, "group", method="ols", block=b) for b in ("donor", None)
    )
    assert (blocked["p_joint"] < 0.05).mean() < 0.065 < (plain["p_joint"] < 0.05).mean()


def test_missing_betas():
    def with_gaps(seed):
        adata = studies.simulated(200, 2, seed)
        adata.X[np.random.default_rng(seed).random(adata.shape) < 0.05] = np.nan
        adata.X[:, 0] = np.nan
        return adata

    found = site_rates(map(with_gaps, range(3)), peers=False)
    assert found["default"] <= 0.065
    assert found["power"] >= 0.9 * found["exact power"]


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("error", [0.04, 0])
def test_mixtures_of_real_donors(data, normalised, error):
    made = (studies.real_mixtures(data, s, normalised=normalised, error=error) for s in range(30))
    found = site_rates(made, peers=False)
    assert found[["default", "other types"]].max() <= 0.065
    assert found["power"] >= found["exact power"]


def test_the_bends_that_dasen_leaves_are_not_taken_for_effects():
    found = bent_rates(200, 4)
    assert found["default"] <= 0.065 < found["exact M2"]
    assert found["FWER"] <= 1 / 4


def test_montanos_two_results():
    found = pd.DataFrame([slopes(studies.simulated(200, 2, seed)) for seed in range(4)]).mean()
    assert found["M1 bias"] == pytest.approx(1, abs=0.02)
    assert found["default"] == pytest.approx(1, abs=0.05)
    assert found["M1"] < 0.45


def test_falls_back_where_the_cell_types_do_not_differ():
    adata = studies.simulated(40, 2, 0)
    with pytest.warns(UserWarning, match="Too few probes differ .* used as given"):
        sites = pbm.tl.differential(adata[:, ~adata.var["specific"]], "group")
    assert sites.attrs["proportion_change"] is None


def test_inflation_is_reported_and_the_input_left_alone():
    adata = studies.simulated(200, 2, 0, affected=0)
    before = adata.copy()
    default, plain = (pbm.tl.differential(adata, "group", model=m).attrs for m in ("M2", "M1"))
    assert default["inflation"]["case vs control"]["neuron"] == pytest.approx(1, abs=0.1)
    assert plain["inflation"]["case vs control"]["bulk"] > 1.5
    assert default["proportion_change"] == pytest.approx(0.04, abs=0.01)
    assert adata.obsm["proportions"].equals(before.obsm["proportions"])
    np.testing.assert_array_equal(adata.X, before.X)


def test_calibrate_tells_a_sound_design_from_an_unsound_one():
    adata = studies.simulated(400, 2, 0)
    sound, plain, bulk = (
        pbm.tl.calibrate(adata, "group", n_resamples=4, **options)
        for options in ({}, {"method": "ols"}, {"model": "M1"})
    )
    assert list(sound["cell_type"]) == ["neuron", "glia"]
    assert sound["false_positive_rate_specific"].between(0.03, 0.07).all()
    assert plain["false_positive_rate_specific"].mean() > 0.15
    assert bulk["false_positive_rate_specific"].min() > 0.9


def test_the_detectable_effect_is_detected():
    adata = studies.simulated(60, 2, 0, affected=0)
    effect = pbm.tl.calibrate(adata, "group", n_resamples=2)["detectable_effect"][0]
    se = studies.by_type(pbm.tl.differential(adata, "group"), "se")[0]
    typical = np.abs(se / np.median(se) - 1) < 0.04
    planted = studies.with_betas(adata, adata.X, adata.var, typical * effect)
    p = studies.by_type(pbm.tl.differential(planted, "group"))[0]
    assert np.mean(p[typical] < 0.05) == pytest.approx(0.8, abs=0.06)
