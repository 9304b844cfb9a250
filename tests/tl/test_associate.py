import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats

import pybrainmix as pbm
from tests.support import table


def cohort(seed=0, n=80):
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame(
        {
            "braak": rng.integers(0, 7, n),
            "age": rng.uniform(60, 95, n),
            "area": rng.choice(["cortex", "hippocampus", "striatum"], n),
            "scan": rng.choice([7766130090, 7786915010, 7786915011], n),
            "cetygo": rng.normal(0.05, 0.01, n),
        },
        [f"s{i}" for i in range(n)],
    )
    neurons = 0.5 - 0.02 * obs["braak"] + rng.normal(0, 0.03, n)
    proportions = pd.DataFrame({"neuron": neurons, "glia": rng.normal(0.5, 0.03, n)})
    return AnnData(obs=obs, obsm={"proportions": proportions})


def test_a_plain_regression():
    adata = cohort()
    result = pbm.tl.associate(adata, "braak").set_index("outcome")
    assert list(result.index) == ["neuron", "glia", "cetygo"]
    line = stats.linregress(adata.obs["braak"], adata.obsm["proportions"]["neuron"])
    ours = result.loc["neuron", ["estimate", "se", "p_value", "p_bonferroni", "df", "n"]]
    expected = [line.slope, line.stderr, line.pvalue, 2 * line.pvalue, 78, 80]
    np.testing.assert_allclose(ours.astype(float), expected)
    assert result.loc["cetygo", "fdr"] == result.loc["cetygo", "p_value"]


def test_groups_and_a_squared_covariate():
    adata = cohort()
    result = pbm.tl.associate(adata, "area", covariates=["age", "age^2"], reference="striatum")
    area, age = adata.obs["area"], adata.obs["age"]
    design = np.column_stack([area == "cortex", area == "hippocampus", age**0, age, age**2])
    glia = result[result["outcome"] == "glia"]
    assert list(glia["contrast"]) == ["cortex vs striatum", "hippocampus vs striatum"]
    expected = np.linalg.lstsq(design, adata.obsm["proportions"]["glia"])[0][:2]
    np.testing.assert_allclose(glia["estimate"], expected)


def test_the_batch_test_equals_anova(golden):
    outcomes = table(golden / "meta" / "anova_betas.csv.gz").T
    adata = AnnData(obs=table(golden / "meta" / "anova_pheno.csv"), obsm={"values": outcomes})
    result = pbm.tl.associate(adata, "x", covariates="age", batch="batch", outcomes="values")
    expected = table(golden / "meta" / "anova_batch.csv.gz").loc[result["outcome"]]
    ours = result[["batch_f", "batch_df", "df", "batch_p_value"]]
    np.testing.assert_allclose(ours, expected[["F", "df_num", "df_den", "p"]], rtol=1e-7)


def test_numbered_batches_are_groups():
    assert set(pbm.tl.associate(cohort(), "braak", batch="scan")["batch_df"]) == {2}


def test_cohorts_can_be_pooled():
    tables = [pbm.tl.associate(cohort(seed), "braak", covariates="age") for seed in range(3)]
    neuron = pbm.tl.meta_analyze(tables).set_index("outcome").loc["neuron"]
    assert neuron["ci_low"] < -0.02 < neuron["ci_high"] < -0.015
    assert (neuron["n"], neuron["n_cohorts"]) == (240, 3)


@pytest.mark.parametrize("value", [0, 0.3, np.nan])
def test_a_cell_type_that_never_varies_is_named(value):
    adata = cohort()
    adata.obsm["proportions"]["glia"] = value
    with pytest.warns(UserWarning, match="glia cannot be tested"):
        result = pbm.tl.associate(adata, "braak", batch="scan")
    assert result["p_value"].isna().tolist() == [False, True, False]
    assert result["batch_p_value"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["age", "months"]}, "months follows from age"),
        ({"covariates": "gap"}, "no value for s0"),
        ({"covariates": "area^2"}, "cannot be squared"),
        ({"batch": "plate"}, "Unknown sample column 'plate'"),
        ({"outcomes": "best_estimates"}, "Unknown outcome"),
    ],
)
def test_bad_designs_are_named(options, message):
    adata = cohort()
    adata.obs["months"] = 12 * adata.obs["age"]
    adata.obs["gap"] = adata.obs["age"].shift()
    with pytest.raises(ValueError, match=message):
        pbm.tl.associate(adata, "braak", **options)


@pytest.mark.parametrize("within", [False, True])
def test_three_samples_from_each_donor(within):
    rng, donor = np.random.default_rng(0), np.arange(60) // 3
    values = rng.normal(size=(20, 2000))[donor] + 0.7 * rng.normal(size=(60, 2000))
    obs = pd.DataFrame({"donor": donor, "x": rng.normal(size=60) if within else donor % 2})
    adata = AnnData(obs=obs.rename(index=str), obsm={"values": values})
    blocked, plain = (
        (pbm.tl.associate(adata, "x", outcomes="values", block=block)["p_value"] < 0.05).mean()
        for block in ("donor", None)
    )
    assert 0.035 < blocked < 0.065
    assert within or plain > 0.15


def test_the_designs_of_sites_apply():
    adata = cohort()
    adata.obs.loc["s0", "age"] = np.nan
    design = {"covariates": "age:braak", "contrasts": "cortex - striatum", "missing": "drop"}
    ours = pbm.tl.associate(adata, "area", outcomes="proportions", **design)
    as_sites = AnnData(adata.obsm["proportions"].to_numpy(), adata.obs)
    expected = pbm.tl.differential(as_sites, "area", model="M1", method="ols", **design)
    columns = ["estimate", "p_value", "p_overall", "n"]
    np.testing.assert_allclose(ours[columns], expected[columns])
