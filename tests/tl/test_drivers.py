import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import f_oneway, linregress

import pybrainmix as pbm
from tests.support import as_adata


@pytest.fixture
def cohort():
    """Composition drives the first component, and the middle one of three slides the second."""
    rng, n = np.random.default_rng(0), 36
    neuron, slide = rng.uniform(0.2, 0.8, n), np.arange(n) % 3
    betas = 0.5 + np.outer(rng.normal(0, 0.2, 500), neuron) + rng.normal(0, 0.005, (500, n))
    betas += np.outer(rng.normal(0, 0.02, 500), slide == 1)
    names = [f"s{i}" for i in range(n)]
    columns = {"slide": 9000 + slide, "age": rng.normal(70, 9, n), "id": names, "tissue": "PFC"}
    samples = pd.DataFrame(columns, names).assign(pair=[f"d{i // 2}" for i in range(n)])
    samples.loc["s0", "age"] = np.nan
    adata = as_adata(pd.DataFrame(betas, columns=names).rename(index=str), samples)
    adata.obsm["proportions"] = pd.DataFrame({"neuron": neuron}, names)
    return adata


def test_the_table_equals_plain_tests_on_the_components(cohort):
    table = pbm.tl.drivers(cohort, n_components=4).set_index(["column", "component"])
    assert list(table.index.unique("column")) == ["slide", "age", "pair", "neuron proportion"]
    u, s, _ = np.linalg.svd(cohort.X - cohort.X.mean(axis=0, dtype=float), full_matrices=False)
    np.testing.assert_allclose(table["variance_share"]["age"], (s**2 / (s @ s))[:4], 1e-3)
    by_age = linregress(cohort.obs["age"][1:], u[1:, 0])
    assert table["p_value"]["age", "PC1"] == pytest.approx(by_age.pvalue, 1e-3)
    by_slide = f_oneway(*(u[i::3, 0] for i in range(3)))
    assert table["p_value"]["slide", "PC1"] == pytest.approx(by_slide.pvalue, 1e-3)
    strong = table.index[table["r_squared"] > 0.7]
    assert list(strong) == [("slide", "PC2"), ("neuron proportion", "PC1")]


def test_few_samples_give_fewer_components(cohort):
    table = pbm.tl.drivers(cohort[:5].copy(), columns="age")
    assert list(table["component"].unique()) == ["PC1", "PC2", "PC3", "PC4"]
    with pytest.raises(ValueError, match="three samples"):
        pbm.tl.drivers(cohort[:2].copy())


def test_the_heat_map_puts_the_strongest_driver_first(cohort):
    table = pbm.tl.drivers(cohort)
    ax = pbm.pl.drivers(table, ax=Figure().add_subplot())
    assert ax.get_yticklabels()[0].get_text() == "neuron proportion"
    first = table.query("column == 'neuron proportion'")["r_squared"]
    np.testing.assert_allclose(ax.collections[0].get_array()[0], first)
    assert len(ax.texts) == (table["fdr"] < 0.05).sum()
    ax.figure.draw_without_rendering()
