"""funnorm, adjusted dasen and BMIQ."""

import anndata
import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix.r._calls import call
from tests.support import assert_matches, table

METHODS = ["funnorm", "adjusted_dasen", "bmiq"]


@pytest.fixture
def cohort(golden):
    """Twelve women and twelve men: enough for funnorm to fit X within each sex."""
    return anndata.read_h5ad(golden / "normalisations" / "raw.h5ad")


def normalised(adata, *methods, **options):
    adata = adata.copy()
    for method in methods:
        getattr(pbm.pp, method)(adata, **options)
    return adata


@pytest.mark.parametrize(
    ("answer", "samples", "options"),
    [("funnorm", 24, {}), ("funnorm_8_plain", 8, {"n_pcs": 3, "sex": "sex", "noob": False})],
)
def test_funnorm_equals_minfi(cohort, golden, answer, samples, options):
    adata = normalised(cohort[:samples], "funnorm", **options)
    assert_matches(adata, table(golden / f"normalisations/{answer}.csv.gz"), atol=2e-6)


def test_funnorm_does_not_repeat_noob(cohort):
    after_noob = normalised(cohort, "noob", "funnorm")
    np.testing.assert_allclose(after_noob.X, normalised(cohort, "funnorm").X, atol=1e-6)


def test_adjusted_dasen_equals_watermelon(cohort, golden):
    adata = cohort[:8].copy()
    adata.layers["meth"][1, ::7] = adata.layers["unmeth"][2, ::5] = np.nan
    pbm.pp.adjusted_dasen(adata)
    assert_matches(adata, table(golden / "normalisations/adjusted_dasen.csv.gz"), atol=5e-5)


def test_adjusted_dasen_by_group(cohort):
    together = normalised(cohort, "adjusted_dasen", groupby="diagnosis")
    cases = normalised(cohort[cohort.obs["diagnosis"] == "case"], "adjusted_dasen")
    assert_matches(together, cases.to_df().T, atol=1e-6)


def test_bmiq_is_close_to_watermelon(cohort, golden):
    expected = table(golden / "normalisations/bmiq.csv.gz").T
    two = (cohort.var["design"] == "II").to_numpy()
    cohort.X[:, two] = 0.05 + 0.85 * cohort.X[:, two]  # the narrower range of real type II probes
    adata = normalised(cohort[expected.index], "bmiq")
    assert np.abs(adata.to_df() - expected).mean(axis=None) < 5e-3
    assert np.abs(cohort[expected.index].to_df() - expected).mean(axis=None) > 1e-2
    assert not {"meth", "unmeth"} & set(adata.layers)


def test_bmiq_keeps_type_one_the_order_of_type_two_and_the_gaps(flow_sorted):
    flow_sorted = flow_sorted[:4].copy()
    flow_sorted.X[0, ::9] = np.nan
    before, after = flow_sorted.X, normalised(flow_sorted, "bmiq").X
    one = (flow_sorted.var["design"] == "I").to_numpy()
    np.testing.assert_array_equal(after[:, one], before[:, one])
    np.testing.assert_array_equal(np.isnan(after), np.isnan(before))
    assert np.nanmin(np.diff(after[1, ~one][before[1, ~one].argsort()])) > -1e-6

    def gap_between_high_peaks(betas):
        return abs(np.subtract(*(np.median(x[x > 0.6]) for x in (betas[1, one], betas[1, ~one]))))

    assert gap_between_high_peaks(after) < gap_between_high_peaks(before) / 2


@pytest.mark.parametrize("method", METHODS)
def test_order_of_samples_and_probes_changes_nothing(cohort, method):
    rng = np.random.default_rng(0)
    shuffled = cohort[rng.permutation(cohort.n_obs), rng.permutation(cohort.n_vars)]
    assert_matches(normalised(shuffled, method), normalised(cohort, method).to_df().T, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_out_of_core_gives_the_same(cohort, tmp_path, method):
    pytest.importorskip("dask")
    pbm.io.write_zarr(cohort, tmp_path / "raw.zarr")
    lazy = pbm.io.open_zarr(tmp_path / "raw.zarr")
    getattr(pbm.pp, method)(lazy)
    np.testing.assert_allclose(lazy.X.compute(), normalised(cohort, method).X, atol=1e-6)


@pytest.mark.parametrize("value", [np.nan, 0])
@pytest.mark.parametrize("method", METHODS)
def test_failed_sample_is_named_and_the_rest_go_on(cohort, method, value):
    expected = normalised(cohort[1:], method)
    cohort.X[0] = cohort.layers["meth"][0] = cohort.layers["unmeth"][0] = value
    with pytest.warns(UserWarning, match=f"{method} cannot fit {cohort.obs_names[0]}:"):
        getattr(pbm.pp, method)(cohort)
    assert np.isnan(cohort.X[0]).all()
    assert provenance.steps(cohort)[-1].arguments["failed_samples"] == [cohort.obs_names[0]]
    assert_matches(cohort, expected.to_df().T, atol=1e-6)


@pytest.mark.parametrize(
    "chain",
    [["noob", "adjusted_dasen"], ["noob", "bmiq"], ["funnorm", "bmiq"], ["dasen", "bmiq"]],
)
def test_usual_chains(cohort, chain):
    assert provenance.normalisations(normalised(cohort, *chain)) == chain


@pytest.mark.parametrize(
    "chain",
    [*([method] * 2 for method in METHODS), ["dasen", "funnorm"], ["bmiq", "dasen"]],
)
def test_second_normalisation_is_refused(cohort, chain):
    with pytest.raises(ValueError, match=f"been through {chain[0]}.* twice"):
        normalised(cohort, *chain)


def test_what_is_lacking_is_named(cohort, raw):
    without_chromosomes = cohort.copy()
    del without_chromosomes.var["chrom"]
    betas = anndata.AnnData(cohort.X)
    for method, adata, cause in [
        ("funnorm", raw, "control probe, and this data lacks SPECIFICITY I,"),
        ("funnorm", anndata.AnnData(cohort.X, layers=dict(cohort.layers)), "out-of-band"),
        ("funnorm", betas, "layer 'meth'"),
        ("funnorm", without_chromosomes, "chromosome"),
        ("funnorm", cohort[:1], "at least two"),
        ("adjusted_dasen", betas, "layer 'meth'"),
        ("adjusted_dasen", without_chromosomes, "chromosome"),
        ("bmiq", betas, "each probe's type"),
        ("bmiq", cohort[:, cohort.var["design"] == "I"], "only type I"),
    ]:
        with pytest.raises(ValueError, match=cause):
            normalised(adata, method)


@pytest.mark.peers
@pytest.mark.parametrize(
    ("method", "file", "limit"),
    [
        ("funnorm", "RGsetEx.sub.rda", 1e-4),
        ("adjusted_dasen", "melon.rda", 1e-4),
        ("bmiq", "melon.rda", 5e-3),
        ("bmiq", "FlowSorted.Blood.450k.sub.RData", 5e-3),
    ],
)
def test_real_objects_against_r(data, method, file, limit):
    # Started by rpy2 itself, R would leave a library path that stops later tests' Dask workers.
    if not all(call("is_installed", name)[0] for name in ("minfi", "wateRmelon", "RPMM")):
        pytest.skip("needs minfi, wateRmelon and RPMM")
    adata = pbm.io.read_rds(data / "robjects" / file, manifest=data / "manifests/450k.csv.gz")
    expected = pbm.r.normalize(adata, method.replace("_", "")).to_df()
    assert (normalised(adata, method).to_df() - expected).abs().mean(axis=None) < limit
