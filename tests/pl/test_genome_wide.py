import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._stats.model.multiple import benjamini_hochberg
from tests.pl.drawn import keys, notes, points, styled

COLORS = pbm.pl.cell_type_colors(["neuron", "glia"])
PLOTS = [pbm.pl.qq, pbm.pl.manhattan, pbm.pl.volcano]


@pytest.fixture(scope="module")
def million():
    rng, n = np.random.default_rng(0), 1_000_000
    p = rng.random(n)
    p[:20] = 10.0 ** -np.arange(10, 30)
    chrom = pd.Categorical.from_codes(rng.integers(22, size=n), [f"chr{i + 1}" for i in range(22)])
    columns = {"p_value": p, "fdr": benjamini_hochberg(p), "estimate": rng.normal(0, 0.05, n)}
    return pd.DataFrame({**columns, "chrom": chrom, "pos": rng.integers(1, 10**8, n)})


@pytest.mark.parametrize("plot", PLOTS)
def test_a_million_tests_are_thinned_without_losing_a_strong_one(million, ax, plot):
    assert plot(million, ax=ax) is ax
    y = points(ax)[:, 1]
    assert len(y) < 60_000
    np.testing.assert_allclose(np.sort(y)[-20:], np.arange(10, 30))


def test_qq_states_each_types_inflation(sites, ax):
    pbm.pl.qq(sites, ax=ax)
    factors = sites.attrs["inflation"]["case vs control"]
    assert keys(ax) == [f"{name}, λ = {value:.2f}" for name, value in factors.items()]


def test_qq_of_uniform_p_values_is_the_diagonal(ax):
    p = (np.arange(5000)[::-1] + 0.5) / 5000
    pbm.pl.qq(pd.DataFrame({"p_value": [np.nan, *p]}), ax=ax)
    np.testing.assert_allclose(*points(ax).T)


def test_manhattan_sorts_the_genome_and_leaves_out_unmapped_probes(ax):
    rows = [("X", 5, 4), ("10", 7, 3), ("2", 900, 2), ("2", 100, 1), (None, None, 9), ("0", 0, 9)]
    table = pd.DataFrame(rows, columns=["chrom", "pos", "height"])
    pbm.pl.manhattan(table.assign(p_value=10.0 ** -table["height"], fdr=1), ax=ax)
    x, y = points(ax).T
    np.testing.assert_allclose(y[np.argsort(x)], [1, 2, 3, 4])
    assert ax.get_xticklabels()[0].get_text() == "2"
    assert not styled(ax, "--")


def test_manhattan_marks_the_fdr_and_states_the_build(sites, ax):
    pbm.pl.manhattan(sites, "glia", ax=ax)
    assert styled(ax, "--")
    assert "hg19" in ax.get_xlabel()


def test_all_sites_above_the_fdr_line_pass_even_if_the_rate_is_weighted(ax):
    columns = {"p_value": [1e-9, 1e-6, 1e-4, 1e-2], "fdr": [0.001, 0.01, 0.2, 0.04]}
    pbm.pl.manhattan(pd.DataFrame(columns).assign(chrom="1", pos=range(1, 5)), labels=0, ax=ax)
    assert styled(ax, "--")[0].get_ydata()[0] == pytest.approx(6)


def test_qq_names_the_stratum(ax):
    table = pd.DataFrame({"stratum": ["a", "b"] * 50, "p_value": np.linspace(0.01, 1, 100)})
    pbm.pl.qq(table, stratum="b", ax=ax)
    assert ax.get_legend().get_texts()[0].get_text().startswith("b, λ")


def test_volcano_colours_the_significant_sites(sites, ax):
    pbm.pl.volcano(sites, "neuron", ax=ax)
    called = sites.query("cell_type == 'neuron' and fdr < 0.05")
    assert set(points(ax, COLORS["neuron"])[:, 0]) == set(called["estimate"])


@pytest.mark.parametrize("plot", PLOTS)
def test_a_p_value_of_zero_is_drawn(sites, ax, plot):
    plot(sites.assign(p_value=sites["p_value"].mask(sites.index == 7, 0)), "neuron", ax=ax)
    assert 300 < points(ax)[:, 1].max() < np.inf


@pytest.mark.parametrize("plot", PLOTS)
def test_a_type_without_any_test_gives_an_empty_figure(sites, ax, plot):
    plot(sites.assign(p_value=np.nan, fdr=np.nan), "glia", ax=ax)
    assert not len(points(ax))


def test_an_ambiguous_or_wrong_choice_is_refused(cohort, sites):
    with pytest.raises(ValueError, match="Choose one of neuron, glia with cell_type="):
        pbm.pl.volcano(sites)
    with pytest.raises(ValueError, match="Did you mean 'neuron'"):
        pbm.pl.qq(sites, "neurons")
    with pytest.raises(ValueError, match="with contrast="):
        pbm.pl.qq(pbm.tl.differential(cohort, "stage"))
    with pytest.raises(ValueError, match=r"chrom, pos.*manifest"):
        pbm.pl.manhattan(sites.drop(columns=["chrom", "pos"]), "glia")


@pytest.mark.parametrize(
    ("array", "n", "limit"),
    [("EPIC", 50, 9e-8), ("450K", 50, 2.4e-7), (None, 800_000, 9e-8), (None, 50, 1e-3)],
)
def test_manhattan_draws_the_arrays_own_line(million, ax, array, n, limit):
    table = million[:n].copy()
    table.attrs["array"] = array
    pbm.pl.manhattan(table, ax=ax)
    assert styled(ax, "-")[0].get_ydata()[0] == pytest.approx(-np.log10(limit))


def test_manhattan_names_each_peak_once_and_draws_no_alternate_contig(ax):
    rows = [("1", 10**6, 12, "$A$"), ("1", 10**6 + 50, 11, "B"), ("1", 10**8, 1, "weak")]
    rows += [("2", 10**6, 1, "C"), ("2", 10**8, 9, None), ("2_KI270769v1_alt", 5, 30, "alt")]
    table = pd.DataFrame(rows, columns=["chrom", "pos", "height", "nearest_gene"])
    table = table.assign(p_value=10.0 ** -table["height"], fdr=1, probe="cg1")
    pbm.pl.manhattan(table, ax=ax)
    assert notes(ax) == [r"\$A\$", "cg1"]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2"]
    assert points(ax)[:, 1].max() == 12


@pytest.mark.usefixtures("data")
def test_manhattan_finds_the_genes_itself(ax):
    columns = {"chrom": ["19", "21"], "pos": [45_410_000, 27_400_000], "p_value": [1e-9, 1e-12]}
    pbm.pl.manhattan(pd.DataFrame(columns).assign(fdr=0, genome_build="hg19"), ax=ax)
    assert notes(ax) == ["APP", "APOE"]


@pytest.mark.parametrize("plot", PLOTS)
def test_a_stratum_must_be_chosen(sites, ax, plot):
    table = pd.concat([sites.assign(stratum="a"), sites.assign(stratum="b", p_value=0.1)])
    with pytest.raises(ValueError, match="Choose one of a, b with stratum="):
        plot(table, "glia")
    plot(table, "glia", stratum="b", ax=ax)
    np.testing.assert_allclose(points(ax)[:, 1], 1)
