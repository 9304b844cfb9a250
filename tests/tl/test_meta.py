import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pybrainmix as pbm
from pybrainmix._stats.model.meta import pool
from pybrainmix._stats.model.multiple import benjamini_hochberg
from tests.support import table

NAMES = {"k": "n_cohorts", "p": "p_value", "Q": "q", "Q_p": "q_p_value", "I2": "i2"}


@pytest.mark.parametrize(
    ("method", "answer"), [("fixed", "FE"), ("dl", "DL"), ("reml", "REML_tight")]
)
def test_equals_metafor(golden, method, answer):
    wide = pd.read_csv(golden / "meta" / "cohorts.csv")
    cohorts = [
        wide.rename(columns={f"effect_{i}": "estimate", f"se_{i}": "se"}).sample(
            frac=1, random_state=i
        )
        for i in (1, 2, 3)
    ]
    cohorts[2] = cohorts[2].dropna(subset="se")
    ours = pbm.tl.meta_analyze(cohorts, method=method).set_index("probe")
    expected = table(golden / "meta" / f"meta_{answer}.csv.gz").rename(columns=NAMES)
    ours = ours.loc[expected.index]
    # Where τ² is 0, metafor's last step leaves an I² of up to 1e-9.
    np.testing.assert_allclose(ours["i2"], expected.pop("i2"), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(ours[expected.columns], expected, rtol=1e-6, atol=1e-12)


@given(seed=st.integers(0, 10**6), scale=st.sampled_from([1e-4, 1, 100]))
def test_reml_finds_the_least_deviance_on_any_scale(seed, scale):
    rng = np.random.default_rng(seed)
    variances = rng.lognormal(0, 2, (5, 1)) * scale**2
    effects = rng.standard_t(2, (5, 1)) * scale
    ours = pool(effects, variances, "reml").tau2
    total = variances + np.r_[ours, 0, np.geomspace(1e-4, 1e5, 3000) * scale**2]
    mean = np.average(np.broadcast_to(effects, total.shape), 0, 1 / total)
    deviance = (np.log(total) + (effects - mean) ** 2 / total).sum(0) + np.log((1 / total).sum(0))
    assert deviance[0] <= deviance.min() + 1e-9


def sites(seed, contrast="case vs control"):
    rng = np.random.default_rng(seed)
    keys = {
        "probe": [f"cg{i}" for i in range(20)] * 2,
        "cell_type": ["neuron"] * 20 + ["glia"] * 20,
    }
    values = {
        "estimate": rng.normal(0, 0.02, 40),
        "se": 0.01,
        "n": 30,
        "chrom": "chr1",
        "pos": seed,
    }
    return pd.DataFrame({**keys, "contrast": contrast, **values})


def test_site_tables():
    first, second = sites(1), sites(2).iloc[1:]
    first.loc[0, "se"] = np.nan
    pooled = pbm.tl.meta_analyze({"London": first, "Arizona": second}, method="fixed")
    assert pooled.loc[0, ["n_cohorts", "n"]].tolist() == [0, 0]
    assert np.isnan(pooled.loc[0, "p_value"])
    np.testing.assert_allclose(pooled["estimate"], (first["estimate"] + second["estimate"]) / 2)
    assert set(pooled["n"][1:]) == {60}
    assert set(pooled["pos"]) == {1}
    glia = pooled[pooled["cell_type"] == "glia"]
    np.testing.assert_allclose(glia["fdr"], benjamini_hochberg(glia["p_value"].to_numpy()))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([sites(1), sites(2, "control vs case")], "same labels and reference level"),
        ([sites(1), pd.concat([sites(2)] * 2)], "Cohort 2 has several rows for cg0, neuron"),
        ([sites(1), sites(2).drop(columns="se")], "cohort 2 lacks se"),
        ([sites(1).assign(se=-1)], "negative standard errors"),
        ([sites(1)[["estimate", "se"]]], "on="),
        (sites(1), "list of tables"),
    ],
)
def test_tables_that_cannot_be_pooled(tables, message):
    with pytest.raises(ValueError, match=message):
        pbm.tl.meta_analyze(tables)
