import numpy as np
import pytest
from anndata import AnnData

import pybrainmix as pbm
from pybrainmix.pl._colors import ALERT
from tests.pl.drawn import keys, notes, points, styled


@pytest.fixture(scope="module")
def faulty(study):
    """Sample 0 is dim, 1 unconverted, 2 of the wrong sex, and 3 has the genotype of 4."""
    adata = study.raw()
    adata.layers["meth"][0] *= 0.05
    is_control = adata.uns["pybrainmix"]["controls"]["type"].str.contains("CONVERSION").to_numpy()
    for channel in ("controls_green", "controls_red"):
        adata.obsm[channel][1, is_control] = 1000
    adata.obs.loc[adata.obs_names[2], "sex"] = "F" if adata.obs["sex"].iloc[2] == "M" else "M"
    adata.obsm["snps"].iloc[3] = adata.obsm["snps"].iloc[4]
    pbm.pp.qc(adata, min_intensity=600)
    return adata


@pytest.mark.parametrize(
    ("name", "rows", "column"),
    [
        ("intensities", [0], "qc_median_unmeth"),
        ("conversion", [1], "qc_conversion"),
        ("sex", [2], "qc_y_signal"),
        ("identity", [3, 4], "qc_snp_other"),
    ],
)
def test_each_check_rings_and_names_its_failures(faulty, ax, name, rows, column):
    assert getattr(pbm.pl, name)(faulty, ax=ax) is ax
    np.testing.assert_allclose(points(ax, ALERT)[:, 1], faulty.obs[column].iloc[rows])
    assert set(notes(ax)) & set(faulty.obs_names) == set(faulty.obs_names[rows])


def test_the_limit_drawn_is_the_one_that_was_applied(faulty, ax):
    pbm.pl.intensities(faulty, ax=ax)
    assert styled(ax, "--")[0].get_ydata()[0] == 600


def test_sex_from_betas_alone_is_coloured_by_the_prediction(cohort, ax):
    del cohort.obs["sex"]
    pbm.pp.qc(cohort)
    pbm.pl.sex(cohort, ax=ax)
    assert keys(ax) == ["predicted female", "predicted male"]
    np.testing.assert_allclose(np.sort(points(ax)[:, 1]), np.sort(cohort.obs["qc_x_unmethylated"]))


def test_a_figure_without_its_measure_says_why(cohort):
    with pytest.raises(ValueError, match=r"Run pp\.qc first"):
        pbm.pl.conversion(cohort)
    pbm.pp.qc(cohort)
    with pytest.raises(ValueError, match="no control probes"):
        pbm.pl.conversion(cohort)


def test_components_keep_samples_without_a_group(cohort, ax):
    cohort.obs.loc[cohort.obs_names[:3], "diagnosis"] = None
    pbm.pp.qc(cohort, max_pc_sd=5)
    pbm.pl.components(cohort, "diagnosis", ax=ax)
    assert keys(ax) == ["control", "case", "not stated"]
    np.testing.assert_allclose(np.sort(points(ax)[:, 0]), np.sort(cohort.obs["qc_pc1"]))
    assert f"{pbm.pp.qc_summary(cohort).variance_shares[0]:.0%}" in ax.get_xlabel()


def test_components_by_a_number_get_a_colour_bar(faulty, ax):
    pbm.pl.components(faulty, "age", ax=ax)
    assert ax.figure.axes[1].get_ylabel() == "age"


def test_densities_integrate_to_one_and_peak_where_the_betas_are(ax):
    rng = np.random.default_rng(0)
    before, after = (AnnData(rng.normal(mean, 0.05, (5, 3000))) for mean in (0.3, 0.7))
    after.X[0, ::2] = np.nan
    pbm.pl.densities(after, before=before, ax=ax)
    for curves, mean in zip(ax.collections, (0.3, 0.7), strict=True):
        for beta, density in (curve.T for curve in curves.get_segments()):
            assert np.trapezoid(density, beta) == pytest.approx(1, abs=1e-3)
            assert beta[density.argmax()] == pytest.approx(mean, abs=0.02)


def test_of_many_densities_the_odd_one_is_drawn(ax):
    betas = np.random.default_rng(0).beta(0.5, 0.5, (600, 500))
    betas[321] = 0.5
    pbm.pl.densities(AnnData(betas), ax=ax)
    curves = ax.collections[0].get_segments()
    assert len(curves) == 150
    assert max(curve[50, 1] for curve in curves) > 10
