import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pybrainmix as pbm
from benchmarks import studies
from benchmarks.meta_analysis import fitted, split_cortex
from pybrainmix._stats.regions.windows import scan

PLANTED = slice(200, 206)


def cohort(seed, shift=0.06, n=12, n_probes=600):
    """Clusters of ten correlated probes, with one region that is shifted in cases."""
    rng, case, probe = np.random.default_rng(seed), np.arange(n) % 2, np.arange(n_probes)
    noise = rng.normal(size=(n, n_probes)) + 0.5 * rng.normal(size=(n, n_probes // 10)).repeat(
        10, 1
    )
    betas = 0.4 + 0.02 * noise
    betas[:, PLANTED] += shift * case[:, None]
    obs = pd.DataFrame({"group": np.where(case, "case", "control")}).rename(index=str)
    var = pd.DataFrame(
        {"chrom": "chr1", "pos": 1 + 50 * probe + 5000 * (probe // 10)},
        [f"cg{i:08d}" for i in probe],
    )
    return anndata.AnnData(betas.astype(np.float32), obs, var)


def regions(cohorts, source="fits", n_resamples=199, **options):
    fits = dict(zip("abc", fitted(cohorts, **options), strict=False))
    given = fits if source == "fits" else {name: fit.sites() for name, fit in fits.items()}
    return pbm.tl.meta_regions(given, n_resamples=n_resamples)


@pytest.mark.parametrize("source", ["fits", "tables"])
def test_a_region_has_its_pooled_effect_and_each_cohorts(source):
    cohorts = [cohort(1, 0.06), cohort(2, 0.16), cohort(3)[:, 300:].copy()]
    found = regions(cohorts, source, method="ols")
    top = found.iloc[0]
    assert (found["fwer"] <= 0.05).sum() == 1
    inside = cohorts[0].var["pos"].between(top["start"], top["end"]).to_numpy()
    assert inside[PLANTED].all()
    assert inside.sum() <= 7
    for name, each in zip("ab", cohorts, strict=False):
        means = each.X[:, inside].mean(axis=1)
        assert top[f"estimate_{name}"] == pytest.approx(
            means[1::2].mean() - means[::2].mean(), 1e-4
        )
    assert top["estimate_a"] < top["estimate"] < top["estimate_b"]
    assert top[["direction", "n_cohorts", "n"]].tolist() == ["++?", 2, 24]
    assert top["i2"] > 80
    ax = pbm.pl.forest(top, ax=Figure().add_subplot())
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "b", "Pooled"]


@pytest.mark.parametrize("source", ["fits", "tables"])
def test_opposite_effects_make_no_region(source):
    assert not (regions([cohort(1), cohort(2, -0.06)], source)["fwer"] <= 0.05).any()


def test_one_cohort_gives_its_own_regions():
    (fit,) = fitted([cohort(1)])
    columns = ["start", "end", "estimate", "fwer", "score"]
    ours, own = pbm.tl.meta_regions([fit], n_resamples=99), fit.regions(n_resamples=99)
    np.testing.assert_allclose(ours[columns], own[columns], rtol=1e-3, atol=1e-4)


def test_replicates_on_another_array_count_once():
    first, second = cohort(1), cohort(2)
    twice = anndata.concat(
        [second, second], axis=1, merge="same", keys=["TC21", "BC22"], index_unique="_"
    )
    twice.var["older_name"], twice.var["pos"] = None, twice.var["pos"] + 7
    first.uns["pybrainmix"] = {"genome_build": "hg19"}
    ours, plain = (regions([first, each], method="ols") for each in (twice[:, ::-1].copy(), second))
    assert ours.attrs["genome_build"] == "hg19"
    columns = ["start", "end", "n_probes", "estimate", "se"]
    pd.testing.assert_frame_equal(ours[columns][:3], plain[columns][:3], rtol=1e-4)


def test_blocks_of_probes_and_storage_do_not_change_the_answer(monkeypatch, tmp_path):
    pytest.importorskip("distributed")
    cohorts = [cohort(1), cohort(2)[:, 150:].copy()]
    cohorts[0].X[3, 202] = np.nan
    expected = regions(cohorts)
    pbm.io.write_zarr(cohorts[1], tmp_path / "b.zarr")
    monkeypatch.setattr("pybrainmix.tl._meta.from_fits.probe_block_size", lambda n: 64)
    found = regions([cohorts[0], pbm.io.open_zarr(tmp_path / "b.zarr")])
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3, atol=1e-4)


def test_strata_are_pooled_with_their_namesakes():
    def banks(seed, levels):
        parts = {
            level: cohort(seed + i, 0.06 * (level == "cortex")) for i, level in enumerate(levels)
        }
        return anndata.concat(parts, label="tissue", index_unique="-", merge="same")

    cohorts = [banks(1, ["cortex", "pons"]), banks(3, ["cortex", "thalamus"])]
    for source in ("fits", "tables"):
        found = regions(cohorts, source, by="tissue")
        assert found.loc[found["fwer"] <= 0.01, ["stratum", "direction"]].values.tolist() == [
            ["cortex", "++"]
        ]
        assert found.loc[found["stratum"] == "thalamus", "estimate_a"].isna().all()


def test_memory_does_not_grow_with_the_resamples():
    fits, peaks = fitted([cohort(1), cohort(2)]), []
    for n_resamples in (1000, 6000):
        tracemalloc.start()
        pbm.tl.meta_regions(fits, n_resamples=n_resamples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_real_cortex_gives_few_false_regions_and_most_true_ones(data):
    def both(seed, shift):
        cohorts = split_cortex(data, seed, shift)
        fits = fitted(cohorts, method="ols")
        given = fits, [fit.sites() for fit in fits]
        return cohorts[0], [pbm.tl.meta_regions(each, n_resamples=59) for each in given]

    false = [[(found["fwer"] <= 0.05).any() for found in both(seed, 0)[1]] for seed in range(20)]
    assert (np.sum(false, axis=0) <= 2).all()
    truth, found = both(0, 0.05)
    assert min(studies.share_found(truth, each) for each in found) >= 0.6


@pytest.mark.parametrize(("share", "high", "low"), [(1, 0.9, 0), (0.1, 0.9, 0.1)])
def test_tables_hold_their_rate_where_neighbours_are_correlated(share, high, low):
    rng, cluster = np.random.default_rng(0), np.arange(4000) // 8
    false = 0
    for _ in range(100):
        rho = np.where(rng.random(500) < share, high, low)[cluster]
        z = np.sqrt(rho) * rng.normal(size=500)[cluster] + np.sqrt(1 - rho) * rng.normal(size=4000)
        found = scan(z, 60 * np.arange(4000), cluster)
        false += found.p_value.min() * found.n_windows <= 0.05
    assert false <= 5


def test_no_candidates_give_an_empty_table():
    table = cohort(1).var.assign(estimate=0.001, se=0.01).reset_index(names="probe")
    found = pbm.tl.meta_regions([table, table])
    assert found.empty
    assert {"fwer", "estimate_2", "i2"} <= set(found)


def test_what_cannot_be_pooled():
    first, second = fitted([cohort(1), cohort(2)])
    for given, message in [
        ([first, second.sites()], "Cohort 2 is no fit"),
        ([first, *fitted([cohort(2)], scale="m")], "beta in 1; m in 2"),
        ([first, *fitted([cohort(2)], reference="case")], "same labels and reference level"),
        ([first.sites().drop(columns="pos")], "must have chrom and pos"),
        (first, "list of fits"),
    ]:
        with pytest.raises(ValueError, match=message):
            pbm.tl.meta_regions(given)
