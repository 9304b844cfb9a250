import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pybrainmix as pbm
from benchmarks import studies
from benchmarks.meta_analysis import fitted, split_donors
from pybrainmix._stats.model.bacon import empirical_null
from pybrainmix._stats.model.meta import pool
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix._stats.model.normal_scores import t_of_z, z_of_t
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
        ([sites(1), "sites.csv"], "Cohort 2 is no table"),
        ([sites(1), sites(2).assign(se="small")], "Cohort 2 has text in its column 'se'"),
        ([sites(1), sites(2).assign(stratum="cortex")], "2 is split into strata, and 1 is not"),
        ([sites(1), sites(2)[:20].assign(cell_type="bulk")], "by cell type in 1; bulk in 2"),
        (
            [pd.concat([sites(1, c) for c in ("a vs b", last)]) for last in ("c vs b", "b vs c")],
            "Cohort 1 has the contrast c vs b, and 2 has b vs c",
        ),
    ],
)
def test_tables_that_cannot_be_pooled(tables, message):
    with pytest.raises(ValueError, match=message):
        pbm.tl.meta_analyze(tables)


def test_equals_zhang_2020(data):
    name = "meta_analysis_single_cpg_sig_no_crossHyb_smoking_with_state_greatAnnot_df.csv"
    paper = table(data / "published" / name)
    cohorts = {
        name: paper[[f"{name}_estimate", f"{name}_se"]].set_axis(["estimate", "se"], axis=1)
        for name in ("GASPARONI", "LONDON", "MtSinai", "ROSMAP")
    }
    fixed, random = (pbm.tl.meta_analyze(cohorts, method=method) for method in ("fixed", "dl"))
    assert len(fixed) == 3751
    ours = fixed[["estimate", "se", "p_value"]].assign(random=random["p_value"])
    np.testing.assert_allclose(ours, paper[["estimate", "se", "pVal.fixed", "pVal.random"]], 1e-5)
    several = fixed["n_cohorts"].to_numpy() > 1
    np.testing.assert_allclose(fixed["q_p_value"][several], paper["pValQ"][several], 1e-5)
    assert fixed["direction"].tolist() == paper["direction"].str.replace(".", "?").tolist()


@pytest.mark.parametrize("df", [1, 3.5, 5, 8, 40, np.inf])
def test_normal_scores(df):
    t = stats.t.isf(np.geomspace(1e-9, 0.9, 200), df)
    z = z_of_t(t, np.array(df, float))
    np.testing.assert_allclose(z, stats.norm.isf(stats.t.sf(t, df)), atol=0.004)
    np.testing.assert_allclose(t_of_z(z, np.array(df, float)), t, rtol=1e-5)


def small_cohorts(size, effect=0.0, dfs=(4, 6, 8), seed=0):
    rng, names = np.random.default_rng(seed), [f"cg{i}" for i in range(size)]
    columns = (
        {"estimate": rng.normal(effect, sd, size), "se": sd * np.sqrt(rng.chisquare(df, size) / df)}
        | {"df": df, "n": df + 2}
        for df, sd in zip(dfs, (1, 0.7, 1.3), strict=False)
    )
    return [pd.DataFrame({"probe": names, **each}) for each in columns]


def test_small_cohorts_give_uniform_p_values_far_into_the_tail():
    pooled = pbm.tl.meta_analyze(small_cohorts(100_000), method="fixed")
    assert 0.04 < (pooled["p_value"] < 0.05).mean() < 0.052
    assert 50 < (pooled["p_value"] < 1e-3).sum() < 125
    assert 0.04 < (pooled["q_p_value"] < 0.05).mean() < 0.06
    t = (pooled["estimate"] / pooled["se"]).abs()
    np.testing.assert_allclose(pooled["p_value"], 2 * stats.t.sf(t, pooled["df"]))


@pytest.mark.parametrize("effect", [1, 3, 20])
def test_small_cohorts_give_unbiased_effects_and_intervals_of_about_95_percent(effect):
    pooled = pbm.tl.meta_analyze(small_cohorts(20_000, effect, dfs=(8, 8, 8)))
    assert pooled["estimate"].mean() == pytest.approx(effect, abs=0.02)
    covered = (pooled["ci_low"] < effect) & (effect < pooled["ci_high"])
    assert covered.mean() == pytest.approx(0.95, abs=0.02)


def test_real_donors_give_few_false_hits_and_most_true_ones(data):
    def hits(seed, shift):
        cohorts = split_donors(data, seed, cell_type=seed % 2, shift=shift)
        pooled = pbm.tl.meta_analyze([fit.sites() for fit in fitted(cohorts, method="ols")])
        return pooled["fdr"].to_numpy() < 0.05, cohorts[0].var["effect"].to_numpy() != 0

    assert sum(hits(seed, 0)[0].any() for seed in range(50)) <= 5
    hit, planted = hits(0, 0.08)
    assert hit[planted].mean() >= 0.85


def test_a_row_with_one_cohort_keeps_its_test():
    first, second = small_cohorts(200, 2, dfs=(3, 30))
    pooled = pbm.tl.meta_analyze([first, second[:50]])[50:]
    np.testing.assert_allclose(
        pooled[["estimate", "se", "df"]], first[["estimate", "se", "df"]][50:]
    )
    own = 2 * stats.t.sf((first["estimate"] / first["se"]).abs(), 3)
    np.testing.assert_allclose(pooled["p_value"], own[50:], rtol=1e-10)
    assert set(pooled["direction"]) == {"+?", "-?"}


def on_array(probes, estimate, build=None, **columns):
    table = pd.DataFrame({"probe": probes, "estimate": estimate, "se": 0.01, "n": 20, **columns})
    table.attrs = {"genome_build": build} if build else {}
    return table


@pytest.fixture
def arrays():
    return {
        "450K": on_array(["cg1", "cg2"], 0.02, "hg19", chrom="1", pos=[10, 20], gene=["A", None]),
        "EPIC": on_array(["cg2", "cg3"], 0.02, "hg38", chrom="chr1", pos=[120, 130], gene="B"),
        "EPICv2": on_array(
            ["cg2_TC21", "cg2_BC22", "cg9_TC21", "cg4_TC11"],
            [0.01, 0.03, -0.02, 0.05],
            "hg38",
            chrom="chr1",
            pos=[120, 120, 130, 140],
            older_name=[None, None, "cg3", None],
        ),
    }


def test_arrays_are_matched_by_site_and_replicates_count_once(arrays):
    pooled = pbm.tl.meta_analyze(arrays, method="fixed").set_index("probe")
    assert pooled["direction"].to_dict() == {"cg1": "+??", "cg2": "+++", "cg3": "?+-", "cg4": "??+"}
    np.testing.assert_allclose(
        pooled.loc["cg2", ["estimate", "se", "n"]].tolist(), [0.02, 0.01 / 3**0.5, 60]
    )


def test_positions_are_on_one_build_and_genes_from_any_cohort(arrays):
    pooled = pbm.tl.meta_analyze(arrays)
    assert pooled.attrs["genome_build"] == "hg38"
    assert pooled["pos"].tolist() == [pd.NA, 120, 130, 140]
    assert pooled["gene"].fillna("").tolist() == ["A", "B", "B", ""]
    pooled = pbm.tl.meta_analyze(arrays, genome_build="hg19")
    assert pooled["pos"].tolist() == [10, 20, pd.NA, pd.NA]
    assert pooled["chrom"][0] == "chr1"
    with pytest.raises(ValueError, match="They are on hg19, hg38"):
        pbm.tl.meta_analyze(arrays, genome_build="hg18")


@pytest.mark.parametrize(("shared", "expected"), [(20, 30), (120, pd.NA)])
def test_an_unstated_build_must_agree_to_give_positions(arrays, shared, expected):
    unstated = on_array(["cg2", "cg3"], 0.02, chrom="chr1", pos=[shared, 30])
    assert pbm.tl.meta_analyze([arrays["450K"], unstated])["pos"].tolist() == [10, 20, expected]


def test_a_misstated_build_gives_no_positions(arrays):
    arrays["450K"].attrs["genome_build"] = "hg38"
    with pytest.warns(UserWarning, match="450K's positions differ"):
        pooled = pbm.tl.meta_analyze({name: arrays[name] for name in ("EPIC", "450K")})
    assert pooled["pos"].tolist() == [120, 130, pd.NA]


@pytest.fixture(scope="module")
def cohort():
    return pbm.datasets.simulate(16, 600).betas()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model": "M3"}, "models .*M1 in a, c; M3 in b"), ({"scale": "m"}, "beta in a, c; m in b")],
)
def test_different_models_and_scales_are_refused(cohort, options, message):
    cohort.obsm["proportions"] = pd.DataFrame(
        np.random.default_rng(0).dirichlet([5, 5], 16), cohort.obs_names, ["neuron", "glia"]
    )
    usual, other = (
        pbm.tl.differential(cohort, "diagnosis", **{"model": "M1", "method": "ols", **own})
        for own in ({}, options)
    )
    with pytest.raises(ValueError, match=message):
        pbm.tl.meta_analyze({"a": usual, "b": other, "c": usual})


def test_an_unstated_scale_shows_in_the_standard_errors(cohort):
    betas, m_values = (
        pbm.tl.differential(cohort, "diagnosis", model="M1", scale=scale) for scale in ("beta", "m")
    )
    m_values.attrs = {}
    with pytest.raises(ValueError, match=r"cohort 2 are \d+ times those of 1"):
        pbm.tl.meta_analyze([betas, m_values])


def test_strata_are_pooled_with_their_namesakes():
    tables = [
        pd.concat([sites(seed).assign(stratum="cortex"), sites(seed + 2).assign(stratum="pons")])
        for seed in (1, 2)
    ]
    pooled = pbm.tl.meta_analyze(tables)
    alone = pbm.tl.meta_analyze([sites(3), sites(4)])
    np.testing.assert_allclose(pooled[pooled["stratum"] == "pons"]["fdr"], alone["fdr"])
    assert list(pooled.attrs["strata"]) == ["cortex", "pons"]


def test_each_cohort_is_shown_and_left_out():
    tables = dict(zip("abc", small_cohorts(50, 1), strict=True))
    pooled = pbm.tl.meta_analyze(tables, by_cohort=True, leave_one_out=True)
    rest = pbm.tl.meta_analyze([tables["a"], tables["c"]])
    np.testing.assert_allclose(
        pooled[["estimate_without_b", "p_without_b"]], rest[["estimate", "p_value"]]
    )
    assert pooled["p_leave_one_out"].equals(pooled.filter(like="p_without").max(axis=1))
    weighted = sum(pooled[f"weight_{name}"] * tables[name]["estimate"] for name in tables) / 100
    np.testing.assert_allclose(weighted, pooled["estimate"])


def mixture(size, bias=0, inflation=1, up=0, down=0):
    null, above, below = (
        stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (size - up - down, up, down)
    )
    return bias + inflation * np.r_[null, 3 + 1.5 * above, -3 + 1.5 * below]


@pytest.mark.parametrize(
    ("shape", "answer"),
    [
        ((20_000,), (0, 0.9873)),
        ((20_000, 0.2, 1.3, 600, 200), (0.1761, 1.2752)),
        ((5000, -0.3, 0.9, 250, 250), (-0.2179, 0.9262)),
        ((400_000, 0.1, 1.15, 2000, 2000), (0.0979, 1.1455)),
        ((20_000, 1, 1.2, 2000), (0.8907, 1.1759)),
    ],
)
def test_empirical_null_equals_bacon(shape, answer):
    """The answers are bias() and inflation() of bacon 1.35.0, whose seed moves them by 0.002."""
    np.testing.assert_allclose(empirical_null(mixture(*shape)), answer, atol=0.003)


def test_inflation_is_reported_and_bacon_takes_it_out():
    z = mixture(100_000, 0.3, 1.4)
    tables = {"a": on_array([f"cg{i}" for i in range(len(z))], 0.01 * z)}
    (record,) = pbm.tl.meta_analyze(tables).attrs["cohorts"]
    assert record["inflation"] == pytest.approx(np.median(z**2) / stats.chi2.median(1), rel=1e-4)
    pooled = pbm.tl.meta_analyze(tables, bacon=True)
    bias, inflation = (pooled.attrs["cohorts"][0][f"bacon_{key}"] for key in ("bias", "inflation"))
    assert (bias, inflation) == pytest.approx((0.265, 1.341), abs=0.005)  # as in R
    np.testing.assert_allclose(pooled["estimate"], 0.01 * (z - bias), atol=1e-12)
    np.testing.assert_allclose(pooled["se"], 0.01 * inflation)
    with pytest.raises(ValueError, match="Cohort 1 has 20 tests"):
        pbm.tl.meta_analyze([sites(1)], bacon=True)


def test_pooled_sites_say_which_cell_type_changed():
    truth = studies.simulated(120, 2, 0, n_probes=1500)
    tables = [pbm.tl.differential(part.copy(), "group") for part in (truth[:60], truth[60:])]
    pooled = pbm.tl.meta_analyze([tables[0], tables[1].sample(frac=1, random_state=0)])
    changed = truth.var["effect"].to_numpy() != 0
    called = pooled["changed_in"].to_numpy()[:1500]
    alone = tables[0]["changed_in"].to_numpy()[:1500]
    assert (called[changed] == "neuron").mean() > (alone[changed] == "neuron").mean() + 0.15
    assert (called[~changed] != "").sum() <= 0.15 * (called != "").sum()
    fisher = stats.combine_pvalues([table["p_joint"] for table in tables]).pvalue
    np.testing.assert_allclose(pooled["p_joint"], fisher)

    one = pbm.tl.meta_analyze(tables[:1])
    columns = ["p_value", "fdr", "p_joint", "fdr_joint", "p_shared", "fdr_site"]
    np.testing.assert_allclose(one[columns], tables[0][columns], rtol=1e-6)
    assert one["changed_in"].tolist() == tables[0]["changed_in"].tolist()
