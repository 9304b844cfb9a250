"""Site models against R, and the designs that they refuse."""

import logging

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pybrainmix as pbm
from pybrainmix._stats.model.linear import LeastSquares
from pybrainmix._stats.model.moderation import Moderator
from pybrainmix._stats.model.tails import f_tail
from tests.support import as_adata, table


def load(golden, betas="betas"):
    pheno = table(golden / "m2" / "pheno.csv")
    adata = as_adata(table(golden / "m2" / f"{betas}.csv.gz"), pheno)
    adata.obsm["proportions"] = pd.DataFrame({"neuron": 1 - pheno["pi"], "glia": pheno["pi"]})
    return adata


@pytest.fixture
def adata(golden):
    return load(golden)


def ols(adata, variable="x", **options):
    return pbm.tl.differential(adata, variable, method="ols", **options)


@pytest.mark.parametrize("model", ["M1", "M2", "M3"])
@pytest.mark.parametrize("case", ["", "_cov", "_na", "_cov_na"])
def test_equals_lm(golden, model, case):
    adata = load(golden, "betas_na" if "na" in case else "betas")
    if case == "_cov_na":
        adata = adata[adata.obs["age_na"].notna()]
    sites = ols(adata, model=model, covariates=["age", "batch"] if "cov" in case else [])
    expected = pd.read_csv(golden / "m2" / f"lm_{model.lower()}{case}.csv.gz")
    terms = {"x": "bulk", "x_neuron": "neuron", "x_glia": "glia"}
    expected["cell_type"] = expected["term"].map(terms)
    both = expected.merge(sites, on=["probe", "cell_type"], suffixes=("_r", ""))
    assert len(both) == expected["cell_type"].count() > 0
    np.testing.assert_allclose(both["t"], both["t_r"], atol=1e-4)
    np.testing.assert_allclose(both["p_value"], both["p"], rtol=1e-3)
    tested = both[both["t"].notna()]
    for column in ("estimate", "se", "df", "n"):
        np.testing.assert_allclose(tested[column], tested[f"{column}_r"], atol=1e-6)


@pytest.mark.parametrize(("case", "covariates"), [("", []), ("_cov", ["age", "batch"])])
def test_three_types_equal_celldmc(adata, golden, case, covariates):
    adata.obsm["proportions"] = table(golden / "m2" / "fractions.csv")
    expected = pd.read_csv(golden / "m2" / f"celldmc{case}.csv.gz")
    both = expected.merge(ols(adata, covariates=covariates), on=["probe", "cell_type"])
    assert len(both) == 3 * adata.n_vars
    np.testing.assert_allclose(both["t_y"], both["t_x"], atol=1e-4)
    np.testing.assert_allclose(both["fdr"], both["adjP"], rtol=1e-3)


@pytest.mark.parametrize("case", ["", "_cov", "_na"])
def test_the_moderated_variances_equal_ebayes(golden, case):
    adata = load(golden, "betas_na")[:, 4:] if case == "_na" else load(golden)
    expected = table(golden / "m2" / f"ebayes_m2{case}.csv.gz")
    fit = pbm.tl.fit(adata, "x", technical=["age", "batch"] if case == "_cov" else [], method="ols")
    design = fit.design.to_numpy()
    own = LeastSquares(design, np.eye(1, design.shape[1])).fit(adata.X)
    variance, df = Moderator(own.variance, own.df, [])(own.variance, own.df, [])
    np.testing.assert_allclose(df, expected["df_total"], atol=1e-3)
    for cell_type, rows in fit.sites().groupby("cell_type", observed=True):
        moderated = rows["t"] * np.sqrt(own.variance / variance)
        np.testing.assert_allclose(moderated, expected[f"t_{cell_type}"], atol=1e-4)


def test_joint_test_compares_nested_models(adata):
    w, y = adata.obsm["proportions"].to_numpy(), adata.X.astype(float)
    small, large = (
        np.linalg.lstsq(d, y)[1] for d in (w, np.c_[w, w * adata.obs[["x"]].to_numpy()])
    )
    expected = stats.f.sf((small - large) / 2 / (large / 44), 2, 44)
    np.testing.assert_allclose(ols(adata)["p_joint"], np.tile(expected, 2), rtol=1e-6)


def test_paired_blocks_give_the_paired_t_test(adata):
    adata.obs["donor"] = "d" + adata.obs.groupby("x").cumcount().astype(str)
    expected = stats.ttest_rel(*(adata.X[adata.obs["x"] == x].astype(float) for x in (1, 0)))
    sites = ols(adata, model="M1", block="donor")
    np.testing.assert_allclose(sites["p_value"], expected.pvalue, rtol=1e-6)


def test_blocks_within_groups_give_the_t_test_of_their_means(adata):
    pair = adata.obs.groupby("x").cumcount() // 2
    adata.obs["donor"] = "d" + (2 * pair + adata.obs["x"]).astype(str)
    means = adata.to_df().astype(float).groupby([adata.obs["x"], pair]).mean()
    sites = ols(adata, model="M1", block="donor")
    np.testing.assert_allclose(
        sites["p_value"], stats.ttest_ind(means.loc[1], means.loc[0])[1], rtol=1e-6
    )


def test_many_levels_and_continuous_variables(adata):
    sites = ols(adata, "batch", model="M1", reference="b2")
    means = adata.to_df().groupby(adata.obs["batch"]).mean()
    assert list(sites["contrast"].unique()) == ["b1 vs b2", "b3 vs b2"]
    np.testing.assert_allclose(
        sites["estimate"], (means - means.loc["b2"]).iloc[[0, 2]].stack(), atol=1e-6
    )
    slopes = np.polyfit(adata.obs["age"], adata.X.astype(float), 1)[0]
    np.testing.assert_allclose(ols(adata, "age", model="M1")["estimate"], slopes, atol=1e-9)
    assert len(ols(adata, "batch")) == 4 * adata.n_vars


@pytest.mark.parametrize(
    ("labels", "contrast"),
    [
        (["Control", "AD"], "AD vs Control"),
        (["HIP", "PFC"], "PFC vs HIP"),
        (pd.Categorical(["PFC", "HIP"], ["PFC", "unused", "HIP"]), "HIP vs PFC"),
        ([False, True], "True vs False"),
    ],
)
def test_reference_level(adata, caplog, labels, contrast):
    adata.obs["group"] = pd.Series(labels).array.take(adata.obs["x"].to_numpy())
    with caplog.at_level(logging.INFO, "pybrainmix"):
        sites = ols(adata, "group")
    assert set(sites["contrast"]) == {contrast}
    assert f"reference level '{contrast.split()[-1]}'" in caplog.text
    np.testing.assert_allclose(sites["t"], ols(adata)["t"], atol=1e-9)


def test_cell_types_are_rescaled_and_merged(adata, golden):
    expected = ols(adata)
    adata.obsm["proportions"] = table(golden / "m2" / "fractions.csv").mul(adata.obs["age"], axis=0)
    for mapping in (
        {"neuron": "Neuron", "glia": ["Oligo", "Other"]},
        {"Neuron": "neuron", "Oligo": "glia", "Other": "glia"},
    ):
        pd.testing.assert_frame_equal(ols(adata, cell_types=mapping), expected, atol=1e-6)
    with pytest.raises(ValueError, match="Other"):
        ols(adata, cell_types={"neuron": "Neuron", "glia": ["Oligo"]})


@pytest.mark.filterwarnings("ignore:CETYGO exceeds")
def test_published_panels_decide_what_is_tested(data):
    adata = pbm.io.read_rds(data / "downloads" / "pfcdata.rda")
    adata.obs["x"] = np.arange(10) % 2
    tested = {"brain-1-anova": ["neuron", "glia"], "brain-3-anova": ["SATB2Neg", "SATB2Pos"]}
    for panel, names in (tested | {"brain-4-anova": ["neuron", "glia"]}).items():
        pbm.tl.deconvolve(adata, panel)
        assert list(ols(adata)["cell_type"].unique()) == names
    with pytest.raises(ValueError, match="NeuNPos, SATB2Pos share cells"):
        ols(adata, cell_types="all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "Batch"}, "Did you mean 'batch'"),
        ({"covariates": ["age_na"]}, "'age_na' has no value for S"),
        ({"covariates": ["age", "months"]}, "months follows from age"),
        ({"covariates": ["ward"]}, "x in glia follows from .*ward"),
        ({"covariates": ["constant"]}, "'constant' is 1 for every sample"),
        ({"covariates": ["name"]}, "48 samples are too few"),
        ({"covariates": ["typed"]}, "'typed' holds numbers but is text, because of 90\\+"),
        ({"covariates": ["x"]}, "x stands more than once"),
        ({"variable": "batch", "reference": "b9"}, "b1, b2, b3"),
        ({"model": "M4"}, "M1, M2, M3"),
    ],
)
def test_impossible_designs_are_named(adata, options, message):
    obs = adata.obs
    obs["months"], obs["ward"], obs["constant"] = 12 * obs["age"], obs["x"].map("w{}".format), 1
    obs["name"], obs["typed"] = obs.index, ["90+", *obs["age"][1:].astype(str)]
    with pytest.raises(ValueError, match=message):
        ols(adata, **options)


def test_unusable_proportions_are_named(adata):
    adata.obsm["proportions"]["micro"] = 1e-17
    with pytest.raises(ValueError, match="micro is 0 or near it"):
        ols(adata)
    adata.obsm["best_estimates"] = adata.obsm["proportions"]
    with pytest.raises(ValueError, match="best_estimates"):
        ols(adata)
    del adata.obsm["proportions"]
    with pytest.raises(ValueError, match="deconvolve"):
        ols(adata)


def test_m_values_are_refused(adata):
    adata.X = np.log2(adata.X / (1 - adata.X))
    with pytest.raises(ValueError, match="M-values"):
        ols(adata)


def test_groups_that_differ_by_slide(adata):
    adata.obs["slide"] = np.argsort(np.argsort(adata.obs["x"].to_numpy(), kind="stable")) // 10
    with pytest.warns(UserWarning, match="x differs between slides"):
        ols(adata)
    assert set(ols(adata, technical="slide")["df"]) == {48 - 4 - 4}


def test_impossible_effects_are_flagged_not_clipped(adata):
    adata.X[:, 0] = 0.1 + 0.8 * adata.obs["x"]
    adata.X[:, 0] += adata.obs["x"] * (0.5 - adata.obs["pi"])
    adata.X[:, 1] = 0.5
    sites = ols(adata)
    assert sites["estimate"][0] == pytest.approx(1.3)
    assert list(sites.index[sites["impossible"]]) == [0]
    assert np.isnan(sites["p_value"][1])


@pytest.mark.parametrize(("numerator", "df"), [(1, 3), (1, 44.5), (2, 10_000), (5, 90)])
def test_tabulated_tails_are_exact_to_nine_digits(numerator, df):
    f = np.r_[0, np.nan, np.inf, np.geomspace(1e-9, 1e3, 30_000)]
    dfs = np.full(len(f), float(df))
    dfs[::50] += 1
    np.testing.assert_allclose(f_tail(f, numerator, dfs), stats.f.sf(f, numerator, dfs), rtol=1e-9)


def test_a_whole_epic_array_with_df_of_its_own_at_each_probe_gets_no_tables(monkeypatch):
    # As with blocks. A table for each probe, each with a pass over all, would take hours.
    monkeypatch.setattr("pybrainmix._stats.model.tails._from_table", None)
    dfs = np.linspace(20, 40, 940_000)
    p = f_tail(np.full(len(dfs), 4.0), 1, dfs)
    np.testing.assert_allclose(p[::1000], stats.f.sf(4, 1, dfs[::1000]))
