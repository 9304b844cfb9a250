import numpy as np
import pytest
from anndata import AnnData

import pybrainmix as pbm
from tests.panels.references import Tissue, coverage, golden_reference, rmse


def overall(table):
    return table.assign(rmse=table["rmse"] ** 2).groupby("method")["rmse"].mean() ** 0.5


@pytest.fixture(scope="module", params=["raw", "dasen"])
def cortex(request, data):
    manifest = data / "manifests" / "450k.csv.gz"
    nuclei = pbm.io.read_rds(data / "downloads" / "flowSorted.RData", manifest=manifest)
    if request.param == "dasen":
        pbm.pp.dasen(nuclei)
    return nuclei


def test_auto_halves_the_error_on_real_donors(cortex):
    options = {"donor": "SampleID", "n_splits": 29}
    auto = pbm.panels.benchmark(cortex, "CellType", n_markers=400, **options)
    anova = pbm.panels.benchmark(cortex, "CellType", method="anova", n_markers=100, **options)
    assert overall(auto)["auto"] < 0.5 * overall(anova)["anova"]
    assert min(auto["coverage"].min(), anova["coverage"].min()) > 0.9


def held_out(cortex, donors):
    """Return some donors as a reference, with the others' mixtures and their truth."""
    used = cortex.obs["SampleID"].isin(donors)
    rest = cortex[cortex.obs[~used].sort_values(["SampleID", "CellType"]).index]
    shares = np.array([[0.2, 0.8], [0.5, 0.5], [0.8, 0.2]])
    pairs = np.asarray(rest.X).reshape(-1, 2, cortex.n_vars)
    bulk = AnnData(np.vstack(shares @ pairs), var=cortex.var)
    return cortex[used], bulk, np.tile(shares, (len(pairs), 1))


def test_three_real_donors_are_no_worse(cortex):
    errors = {"auto": [], "anova": []}
    for three in np.split(cortex.obs["SampleID"].unique()[:27], 9):
        reference, bulk, truth = held_out(cortex, three)
        for method, options in (("auto", {}), ("anova", {"p_threshold": 1e-4})):
            panel = pbm.panels.train(reference, "CellType", method=method, **options)
            pbm.tl.deconvolve(bulk, panel)
            errors[method].append(rmse(bulk, truth))
    assert np.linalg.norm(errors["auto"]) < np.linalg.norm(errors["anova"])


def test_intervals_from_means_alone_cover_real_donors(cortex):
    donors, covered = cortex.obs["SampleID"].unique(), []
    for half in (donors[::2], donors[1::2]):
        reference, bulk, truth = held_out(cortex, half)
        means = pbm.panels.train(reference, "CellType", method="anova").means
        pbm.tl.deconvolve(bulk, pbm.panels.Panel(means))
        covered.append(coverage(bulk, truth))
        assert (bulk.obsm["proportions_upper"] - bulk.obsm["proportions"]).max(axis=None) < 0.08
    assert np.mean(covered) > 0.9


def test_a_real_titration_from_two_samples_a_side(data):
    series = pbm.io.read_rds(data / "robjects" / "example.methyTitration.rda")
    series.obs["source"] = series.obs_names.str[0]
    reference, bulk = series[["A1", "A2", "B1", "B2"]], series[["C1", "C2", "D", "E"]].copy()
    truth, errors = np.array([[0.9, 0.1], [0.9, 0.1], [0.75, 0.25], [0.5, 0.5]]), []
    for options in ({"method": "anova", "p_threshold": 1e-4}, {}):
        pbm.tl.deconvolve(bulk, pbm.panels.train(reference, "source", **options))
        errors.append(rmse(bulk, truth))
    assert errors[1] < 1.05 * errors[0]
    assert bulk.obsm["proportions"]["A"][1:].is_monotonic_decreasing


@pytest.mark.parametrize("factors", [0, 0.01])
@pytest.mark.parametrize(("n_types", "n_donors"), [(2, 3), (4, 3), (7, 3), (4, 12)])
def test_auto_is_never_much_worse(n_types, n_donors, factors):
    tissue = Tissue(n_types, factors, seed=n_types)
    reference, (bulk, truth), errors = tissue.sorted(n_donors), tissue.bulk(150), []
    for options in ({}, {"method": "anova", "p_threshold": 1e-4}):
        pbm.tl.deconvolve(bulk, pbm.panels.train(reference, "cell_type", **options))
        errors.append(rmse(bulk, truth))
    assert errors[0] < 1.05 * errors[1]


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_hold_their_level(level):
    tissue = Tissue(3, 0.01)
    bulk, truth = tissue.bulk(400)
    pbm.tl.deconvolve(bulk, pbm.panels.train(tissue.sorted(40), "cell_type"), level=level)
    assert coverage(bulk, truth) == pytest.approx(level, abs=0.07 if level == 0.5 else 0.03)


def test_benchmark_tables(golden):
    reference = golden_reference(golden)
    options = {"method": ["anova", "idol"], "n_markers": [20, 60], "n_splits": 2, "rounds": 3}
    summary, splits, mixtures = (
        pbm.panels.benchmark(reference, "cell_type", per=per, **options)
        for per in ("cell_type", "split", "mixture")
    )
    assert (len(summary), len(splits), len(mixtures)) == (16, 32, 32 * 84)
    assert set(mixtures["truth"]) == {tenths / 10 for tenths in range(1, 8)}
    row = summary.iloc[-1]
    own = mixtures.query("method == 'idol' and n_markers == 60 and cell_type == @row.cell_type")
    error = own["estimate"] - own["truth"]
    assert row["rmse"] == pytest.approx(np.sqrt((error**2).mean()))
    assert row["bias"] == pytest.approx(error.mean())
    assert row["r"] == pytest.approx(own["estimate"].corr(own["truth"]))
    assert (row["markers"], row["n"]) == (240, 168)
    assert summary["rmse"].max() < 0.03


@pytest.mark.parametrize("donor", [None, "donor"])
def test_benchmark_never_trains_on_what_it_mixes(donor):
    reference = Tissue(2).sorted(3)
    reference.X = np.random.default_rng(0).random(reference.shape, np.float32)
    with pytest.warns(UserWarning, match="No probe differs beyond chance between type0 and type1"):
        table = pbm.panels.benchmark(reference, "cell_type", n_markers=50, n_splits=6, donor=donor)
    assert table["rmse"].min() > 0.2
