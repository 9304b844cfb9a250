import numpy as np
import pytest

import pybrainmix as pbm
from tests.pl.drawn import keys, notes, points, styled


def effects(adata, variable, **design):
    table = pbm.tl.differential(adata, variable, method="ols", **design)
    return table.set_index(["contrast", "cell_type", "probe"])["estimate"].sort_index()


def gaps(ax):
    """Return the distance between a site's two lines, at proportions of 0 and 1."""
    reference, other = styled(ax, ":")
    return np.subtract(other.get_ydata(), reference.get_ydata())


def test_a_sites_lines_end_in_the_two_types_effects(cohort, ax):
    probe = cohort.var_names[10]
    cohort.X[:3, 10] = np.nan
    assert pbm.pl.site(cohort, probe, "diagnosis", covariates=["age"], ax=ax) is ax
    expected = effects(cohort, "diagnosis", covariates=["age"])["case vs control"][:, probe]
    np.testing.assert_allclose(gaps(ax), expected[["glia", "neuron"]])
    assert keys(ax) == ["control", "case"]


def test_a_site_shows_one_contrast_and_one_of_many_types(cohort, ax):
    probe, contrast = cohort.var_names[10], "middle vs early"
    chosen = {"cell_type": "Astrocyte", "contrast": contrast, "cell_types": "all"}
    pbm.pl.site(cohort, probe, "stage", **chosen, ax=ax)
    expected = effects(cohort, "stage", cell_types="all")[contrast, "Astrocyte", probe]
    assert gaps(ax)[1] == pytest.approx(expected)
    assert len(points(ax)) == cohort.n_obs


def test_under_m3_the_lines_of_a_number_are_parallel(cohort, ax):
    probe, age = cohort.var_names[10], cohort.obs["age"]
    pbm.pl.site(cohort, probe, "age", model="M3", ax=ax)
    years = age.groupby(age > age.mean()).mean().diff().iloc[1]
    slope = effects(cohort, "age", model="M3")["age", "bulk", probe]
    np.testing.assert_allclose(gaps(ax), years * slope)


def test_under_m1_a_site_needs_no_proportions(study, ax):
    adata = study.betas()
    pbm.pl.site(adata, adata.var_names[10], "age", model="M1", ax=ax)
    run, rise = np.diff(styled(ax, "-")[0].get_xydata(), axis=0)[0]
    assert rise / run == pytest.approx(np.polyfit(adata.obs["age"], adata.X[:, 10], 1)[0], 1e-4)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_region_shows_the_effect_in_its_own_cell_type_alone(study, cohort, ax, lazy):
    row = study.regions.query("cell_type == 'neuron'").iloc[0]
    if lazy:
        cohort.X = pytest.importorskip("dask.array").from_array(cohort.X)
    assert pbm.pl.region(cohort, row, "diagnosis", flank=0, ax=ax) is ax
    assert notes(ax) == ["bulk", "neuron", "glia"]
    pairs = zip(styled(ax, "-"), styled(ax, "--"), strict=True)
    bulk, neuron, glia = (np.nanmean(a.get_ydata() - b.get_ydata()) for a, b in pairs)
    assert (neuron, glia) == pytest.approx((row["effect"], 0), abs=0.05)
    assert abs(bulk) < abs(neuron)
    x = styled(ax, "-")[0].get_xdata()
    assert (len(x), x[0], x[-1]) == (row["n_probes"], row["start"], row["end"])


def test_a_region_as_text_with_the_bulk_alone(study, cohort, ax):
    row = study.regions.iloc[0]
    where = f"{row['chrom'].removeprefix('chr')}:{row['start']:,}-{row['start']:,}"
    pbm.pl.region(cohort, where, "diagnosis", model="M1", flank=0, ax=ax)
    at = (cohort.var["chrom"] == row["chrom"]) & (cohort.var["pos"] == row["start"])
    cases = cohort.X[cohort.obs["diagnosis"] == "case"][:, at.to_numpy(bool)]
    assert notes(ax) == ["bulk"]
    np.testing.assert_allclose(styled(ax, "-")[0].get_ydata(), cases.mean(), 1e-5)


def test_what_is_not_there_is_named(cohort):
    with pytest.raises(ValueError, match="no probe 'cg1'"):
        pbm.pl.site(cohort, "cg1", "diagnosis")
    with pytest.raises(ValueError, match="No probe lies in chr99"):
        pbm.pl.region(cohort, "chr99:1-9000000", "diagnosis")
    with pytest.raises(ValueError, match="Give a region as"):
        pbm.pl.region(cohort, "APOE", "diagnosis")


def test_a_model_with_too_many_columns_is_refused(cohort):
    with pytest.raises(ValueError, match="too few"):
        pbm.pl.site(cohort[:7].copy(), cohort.var_names[0], "stage", cell_types="all")


def test_a_stage_is_shown_by_its_levels_on_an_axis_that_fits(study, cohort, ax):
    row = study.regions.iloc[0]
    cohort.obs["braak"] = np.arange(cohort.n_obs) % 7
    cohort.X[:] = 0.4 + 0.01 * cohort.obs[["braak"]].to_numpy()
    pbm.pl.region(cohort, row, "braak", model="M1", genes=False, ax=ax)
    assert keys(ax) == ["braak 0", *"123456"]
    levels = [np.nanmean(line.get_ydata()) for line in styled(ax, "-")]
    np.testing.assert_allclose(levels, 0.4 + 0.01 * np.arange(7), 1e-5)
    assert 0.38 < ax.get_ylim()[0] < ax.get_ylim()[1] < 0.48


def test_each_tracks_ticks_state_its_own_betas(study, cohort, ax):
    shares = pbm.tl.fit(cohort, "diagnosis", method="ols").proportions
    cohort.X[:] = (shares[["neuron", "glia"]] @ [0.8, 0.3]).to_numpy()[:, None]
    pbm.pl.region(cohort, study.regions.iloc[0], "diagnosis", ax=ax)
    betas = np.array([float(label.get_text()) for label in ax.get_yticklabels()])
    for line, expected in zip(styled(ax, "-")[1:], (0.8, 0.3), strict=True):
        above = np.nanmean(line.get_ydata()) - ax.get_yticks()
        assert (betas + above)[np.abs(above).argmin()] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("variable", "contrast", "shown"),
    [
        ("stage", None, ["early", "late", "middle"]),
        ("stage", "late vs middle", ["middle", "late"]),
        ("stage", "(late + middle)/2 vs early", ["early", "late + middle"]),
        ("diagnosis:sex", None, ["control, F", "control, M", "case, F", "case, M"]),
    ],
)
def test_a_region_shows_any_comparison(study, cohort, ax, variable, contrast, shown):
    pbm.pl.region(cohort, study.regions.iloc[0], variable, contrast=contrast, ax=ax)
    assert keys(ax) == shown


def test_genes_and_islands_are_drawn_where_they_can_be_had(data, ax, monkeypatch, tmp_path):
    cortex = pbm.datasets.cortex_chr22(manifest=data / "manifests" / "450k.csv.gz")
    where = "chr22:19,741,000-19,748,000"
    (track,) = pbm.pl.region(cortex, where, "braak", model="M1", ax=ax).child_axes
    assert (notes(track), track.get_xlim()) == (["TBX1"], ax.get_xlim())
    assert track.collections[0].get_paths()

    monkeypatch.setenv("PYBRAINMIX_DATA", str(tmp_path))
    monkeypatch.setenv("PYBRAINMIX_CACHE", str(tmp_path))
    other = ax.figure.add_subplot()
    assert not pbm.pl.region(cortex, where, "braak", model="M1", ax=other).child_axes
