from functools import partial

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._stats.deconvolve import covariance, idol, markers, projection
from pybrainmix.panels._reference import Reference
from tests.panels.references import Tissue, golden_reference, rmse
from tests.support import table

METHODS = ["auto", "anova", "idol", "regions"]


def assert_same_means(ours, expected):
    assert list(ours.index) == list(expected.index)
    np.testing.assert_allclose(ours[expected.columns], expected, atol=1e-6)


@pytest.mark.parametrize("select", ["both", "any"])
def test_anova_equals_minfi(golden, select):
    panel = pbm.panels.train(golden_reference(golden), "cell_type", method="anova", select=select)
    assert_same_means(panel.means, table(golden / "deconv" / f"coef_{select}.csv.gz"))
    assert (panel.method, panel.constraint) == ("houseman", "nonnegative")


def test_anova_on_two_types(golden):
    reference = golden_reference(golden)
    reference = reference[reference.obs["cell_type"].isin(["Neuron", "Oligo"])]
    panel = pbm.panels.train(reference, "cell_type", method="anova", n_markers=60)
    assert_same_means(panel.means, table(golden / "deconv" / "coef_two_types.csv.gz"))


def test_t_statistics_equal_genefilter(golden):
    reference = Reference.of(golden_reference(golden), "cell_type")
    difference, t = markers.against_rest(reference.summary, reference.cell_types.index("Astro"))
    expected = table(golden / "deconv" / "ttest_astro_first200.csv.gz")
    np.testing.assert_allclose(-difference[:200], expected["dm"], atol=1e-6)
    np.testing.assert_allclose(-t[:200], expected["statistic"], atol=1e-4)


def test_idol_candidates_equal_idol(golden):
    options = {"method": "idol", "n_candidates": 40}
    panel = pbm.panels.train(golden_reference(golden), "cell_type", **options)
    expected = table(golden / "deconv" / "idol_candidates_default.csv.gz")
    assert_same_means(panel.means, expected[~expected.index.duplicated()])


def test_idol_leaves_out_markers_as_a_refit_would():
    rng = np.random.default_rng(0)
    profiles, truth = rng.random((30, 3)), np.vstack([idol.mixtures(3), [0.7, 0.5, -0.2]])
    betas = truth @ profiles.T + rng.normal(0, 0.01, (len(truth), 30))
    _, without = idol.leave_one_out(betas, profiles)
    for j in range(30):
        x, y = np.delete(profiles, j, axis=0), np.delete(betas, j, axis=1)
        expected = projection.solve(np.tile(x.T @ x, (len(y), 1, 1)), y @ x)
        np.testing.assert_allclose(without[..., j], expected, atol=1e-10)


def test_idol_learns_to_avoid_biased_markers():
    rng = np.random.default_rng(0)
    profiles, truth = rng.random((200, 3)), idol.mixtures(3)
    betas = truth @ profiles.T + rng.normal(0, 0.005, (len(truth), 200))
    betas[:, :100] += 0.1
    library = idol.optimise(betas, profiles, truth, 40, 150, rng)
    assert len(set(library)) == 40
    assert np.mean(library < 100) < 0.15


def test_idol_follows_its_seed():
    reference = Tissue().sorted(5)
    first, again, other = (
        pbm.panels.train(reference, "cell_type", method="idol", n_markers=20, rounds=9, seed=seed)
        for seed in (1, 1, 2)
    )
    assert len(first.means) == 60
    assert first.means.equals(again.means)
    assert not first.means.equals(other.means)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_recovers_mixtures(method):
    tissue = Tissue()
    reference = tissue.sorted(6)
    before = reference.X.copy()
    bulk, truth = tissue.bulk(30)
    pbm.tl.deconvolve(bulk, pbm.panels.train(reference, "cell_type", method=method))
    assert rmse(bulk, truth) < 0.01
    np.testing.assert_array_equal(reference.X, before)


def test_regions_are_the_strongest_runs():
    tissue = Tissue(2)
    reference = tissue.sorted(8)[:, tissue.rng.permutation(2000)]
    panel = pbm.panels.train(reference, "cell_type", method="regions", n_markers=10)
    area = np.abs(np.diff(tissue.profiles, axis=0)).reshape(-1, 4).sum(axis=1)
    chosen = tissue.var.index.get_indexer(panel.probes)
    assert (len(panel.means), len(chosen)) == (20, 80)
    assert area[chosen // 4].min() > np.sort(area)[-20] - 0.1
    assert panel.means.index.str.fullmatch(r"chr1:\d+-\d*301").all()
    averaged = panel.members.groupby(level="marker", sort=False).mean()
    np.testing.assert_allclose(averaged, panel.means)


def test_a_region_with_probes_missing_is_not_biased():
    tissue = Tissue(2)
    panel = pbm.panels.train(tissue.sorted(8), "cell_type", method="regions")
    bulk, truth = tissue.bulk(4)
    bulk = bulk[:, panel.probes].copy()
    bulk.X = truth @ panel.members.to_numpy().T
    bulk.X[1:, np.abs(panel.members.diff(axis=1).iloc[:, 1]) > 0.55] = np.nan
    pbm.tl.deconvolve(bulk, panel)
    np.testing.assert_allclose(bulk.obsm["proportions"], truth, atol=1e-6)


def test_universal_regions_agree_across_brain_regions():
    reference = Tissue(2).sorted(12)
    reference.obs["area"] = np.repeat(["cortex", "hippocampus"], 12)
    reference.X[12::2, :40] += 0.12
    options = {"method": "regions", "universal": "area"}
    every = pbm.panels.train(reference, "cell_type", method="regions")
    universal = pbm.panels.train(reference, "cell_type", **options)
    assert set(every.probes) - set(universal.probes) == set(reference.var_names[:40])
    with pytest.raises(ValueError, match="type0, type1 comes from one"):
        pbm.panels.train(reference[:12], "cell_type", **options)


@pytest.mark.parametrize("method", ["auto", "regions"])
def test_sex_chromosomes_give_no_markers(method):
    reference = Tissue(2).sorted(4)
    reference.var["chrom"] = np.where(np.arange(2000) < 52, "chrX", "chr1")
    panel = pbm.panels.train(reference, "cell_type", method=method)
    assert panel.probes.intersection(reference.var_names[:52]).empty


def test_gaps_in_the_reference():
    tissue = Tissue()
    reference = tissue.sorted(12)
    reference.X[tissue.rng.random(reference.shape) < 0.03] = np.nan
    complete = reference.var_names[~np.isnan(reference.X).any(axis=0)]
    assert pbm.panels.train(reference, "cell_type", method="anova").probes.isin(complete).all()
    panel = pbm.panels.train(reference, "cell_type")
    assert len(panel.means) > 280
    expected = reference.to_df().groupby(reference.obs["cell_type"]).mean().T
    np.testing.assert_allclose(panel.means, expected.loc[panel.probes], atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_epicv2_replicates_are_one_marker(method):
    tissue = Tissue(2)
    reference = tissue.sorted(6)
    columns = np.r_[np.arange(2000), np.arange(50)]
    names = [f"{reference.var_names[j]}_TC2{1 + i // 2000}" for i, j in enumerate(columns)]
    var = reference.var.iloc[columns].set_axis(names)
    doubled = type(reference)(reference.X[:, columns], obs=reference.obs, var=var)
    panel = pbm.panels.train(doubled, "cell_type", method=method)
    assert panel.probes.is_unique
    assert panel.probes.isin(reference.var_names).all()


def test_one_sample_per_type_is_enough_for_auto():
    tissue = Tissue()
    bulk, truth = tissue.bulk(20)
    pbm.tl.deconvolve(bulk, pbm.panels.train(tissue.sorted(1), "cell_type"))
    assert rmse(bulk, truth) < 0.02


def test_classes_are_set_only_when_told():
    reference = Tissue(2).sorted(3)
    reference.obs["cell_type"] = ["Neuron", "Glia", "neuron ", "glia", "Neuron", "Glia"]
    assert pbm.panels.train(reference, "cell_type").classes == {}
    classes = {"Neuron": "neuron", "Glia": "glia"}
    assert pbm.panels.train(reference, "cell_type", classes=classes).classes == classes


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda r: r, {"method": "anvoa"}, "Did you mean 'anova'"),
        (lambda r: r, {"universal": "area"}, "no option 'universal'"),
        (lambda r: r, {"n_markers": 0}, "must be positive"),
        (lambda r: r[::2], {}, "at least two cell types"),
        (lambda r: r[:3], {"method": "anova"}, "2 samples of each cell type, and type1"),
        (lambda r: r[:4], {"method": "anova"}, "markers found cannot tell"),
        (lambda r: type(r)(r.X * 100, obs=r.obs), {}, "between 0 and 1"),
        (lambda r: type(r)(r.X, obs=r.obs), {"method": "regions"}, "manifest="),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        pbm.panels.train(change(Tissue(2).sorted(3)), "cell_type", **options)


def test_a_table_of_means_must_hold_betas():
    means = pd.DataFrame({"a": [0.1, 0.9, 0], "b": [0.9, 0.1, 1]}, ["cg1", "cg2", "cg3"])
    for bad, message in [
        (means * 100, "between 0 and 1"),
        (means.assign(gene="APP"), "gene has no numbers"),
        (means.assign(b=[np.nan, 0.2, 0.2]), "lack a mean: cg1"),
        (means.set_axis(["cg1", "cg1", "cg3"]), "stand twice: cg1"),
        (means.T, "Transpose it"),
    ]:
        with pytest.raises(ValueError, match=message):
            pbm.panels.Panel(bad)


def test_small_but_clear_differences_are_markers():
    reference = Tissue(2).sorted(3)
    reference.X = 0.5 + (reference.X - 0.5) / 5
    assert len(pbm.panels.train(reference, "cell_type").means) > 190


def test_many_samples_give_the_covariance_of_the_exact_solver(monkeypatch):
    betas = Tissue(factors=0.02).sorted(150).X[:, :300].astype(float)
    model, codes = partial(covariance.correlated, 1.0), np.arange(len(betas)) % 3
    truncated = covariance.fit(model, betas, codes)[1]
    monkeypatch.setattr(covariance, "_MOST_EXACT", len(betas))
    exact = covariance.fit(model, betas, codes)[1]
    np.testing.assert_allclose(truncated.variance, exact.variance, rtol=0.05)
    leading = [np.abs(noise.factors[:, :3]) for noise in (truncated, exact)]
    np.testing.assert_allclose(*leading, atol=1e-5)
