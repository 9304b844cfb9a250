import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix.pl._colors import ALERT
from tests.pl.drawn import keys, notes, points, styled

NEURON = pbm.pl.cell_type_colors(["neuron"])["neuron"]


def test_composition_puts_the_reference_first_and_marks_medians(cohort, ax):
    assert pbm.pl.composition(cohort, "diagnosis", ax=ax) is ax
    neurons = cohort.obsm["proportions"]["Neuron"]
    x, y = points(ax, NEURON).T
    np.testing.assert_allclose(y, neurons)
    np.testing.assert_array_equal(x.round(), cohort.obs["diagnosis"] == "case")
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["control", "case"] * 3
    medians = [segment[0, 1] for segment in ax.collections[1].get_segments()]
    expected = neurons.groupby(cohort.obs["diagnosis"], observed=True).median()[["control", "case"]]
    np.testing.assert_allclose(medians, expected)


def test_composition_against_a_number_has_the_regression_line(cohort, ax):
    pbm.pl.composition(cohort, "age", ax=ax)
    run, rise = np.diff(styled(ax, "-")[0].get_xydata(), axis=0)[0]
    assert rise / run == pytest.approx(pbm.tl.associate(cohort, "age")["estimate"].iloc[0])


def test_cetygo_has_its_line_and_names_poor_fits(cohort, ax):
    cohort.obs.loc[cohort.obs_names[4], "cetygo"] = 0.17
    assert pbm.pl.cetygo(cohort, "diagnosis", ax=ax) is ax
    assert styled(ax, "--")[0].get_ydata()[0] == 0.1
    assert points(ax, ALERT)[:, 1].tolist() == [0.17]
    assert cohort.obs_names[4] in notes(ax)


@pytest.mark.parametrize("name", ["composition", "cetygo"])
def test_data_that_was_not_deconvolved_is_refused(study, name):
    with pytest.raises(ValueError, match=r"Run tl\.deconvolve first"):
        getattr(pbm.pl, name)(study.betas())


@pytest.fixture(scope="module")
def reference(study):
    return study.sorted(6).betas()


def test_accuracy_has_a_curve_per_method_and_cell_type(reference, ax):
    options = {"method": ["anova", "auto"], "n_markers": [10, 20], "n_splits": 2}
    table = pbm.panels.benchmark(reference, "cell_type", **options)
    assert pbm.pl.accuracy(table, ax=ax) is ax
    assert len(ax.lines) == 6
    (curve,) = (line for line in styled(ax, "--") if line.get_color() == NEURON)
    expected = table.query("method == 'auto' and cell_type == 'Neuron'")[["n_markers", "rmse"]]
    np.testing.assert_allclose(curve.get_xydata(), expected)


def test_accuracy_per_mixture_is_estimate_against_truth(reference, ax):
    table = pbm.panels.benchmark(reference, "cell_type", n_markers=20, n_splits=1, per="mixture")
    pbm.pl.accuracy(table, ax=ax)
    expected = table.query("cell_type == 'Neuron'")[["truth", "estimate"]]
    np.testing.assert_allclose(points(ax, NEURON), expected, atol=0.02)


def test_forest_draws_each_cohort_and_the_pooled_interval(cohort, ax):
    halves = {"north": cohort[:18].copy(), "south": cohort[18:].copy()}
    tables = {name: pbm.tl.associate(half, "diagnosis") for name, half in halves.items()}
    pooled = pbm.tl.meta_analyze(tables)
    tables = {name: table.head(2) for name, table in tables.items()}
    assert pbm.pl.forest(tables, pooled=pooled, ax=ax) is ax
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["north", "south", "Pooled"] * 2
    assert notes(ax)[:14:7] == ["Neuron", "Oligodendrocyte"]
    interval = ["ci_low", "estimate", "ci_high"]
    np.testing.assert_allclose(ax.lines[1].get_xdata(), tables["south"][interval].iloc[0])
    np.testing.assert_allclose(ax.patches[0].get_xy()[:3, 0], pooled[interval].iloc[0])
    assert ax.lines[0].get_color() == NEURON


def test_forest_takes_some_sites_but_not_all(sites, ax):
    with pytest.raises(ValueError, match="Select some"):
        pbm.pl.forest(sites)
    probe = sites["probe"].iloc[0]
    pbm.pl.forest(sites[sites["probe"] == probe], ax=ax)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["neuron", "glia"]
    assert probe in ax.get_xlabel()


def test_forest_names_plain_rows_by_their_index(ax):
    pbm.pl.forest(pd.DataFrame({"estimate": [1, 2], "se": [1, 1]}, ["a", "b"]), ax=ax)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "b"]
    assert ax.lines[0].get_xdata()[2] == pytest.approx(2.96, abs=1e-3)


def test_published_types_show_their_readable_labels(data, ax):
    adata = pbm.datasets.cortex_markers()
    pbm.tl.deconvolve(adata, "brain-2-idol")
    pbm.pl.composition(adata, ax=ax)
    assert set(keys(ax)) == {"Neurons", "Oligodendrocytes", "Microglia", "Astrocytes"}
