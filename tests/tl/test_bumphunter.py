"""method="bumphunter" against R's bumphunter."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pybrainmix as pbm
from pybrainmix._stats.regions.bumphunter import Tail
from pybrainmix._stats.regions.runs import clusters
from pybrainmix._stats.regions.smoothers import smooth
from tests.support import as_adata, table

REGION = {"chrom": "chr", "start": "start", "end": "end", "n_probes": "L"}
REGION |= {"estimate": "value", "area": "area", "cluster_size": "clusterL"}
TESTS = {
    "p_value": "p.value",
    "fwer": "fwer",
    "p_value_area": "p.valueArea",
    "fwer_area": "fwerArea",
}


@pytest.fixture
def folder(golden):
    return golden / "bumps"


@pytest.fixture
def adata(folder):
    betas, var = table(folder / "betas.csv.gz"), table(folder / "probes.csv.gz")
    adata = as_adata(betas, table(folder / "pheno.csv"), var.rename(columns={"chr": "chrom"}))
    adata.X = betas.T.to_numpy(copy=True)
    return adata


def hunt(adata, **options):
    return pbm.tl.bumphunt(adata, "x", model="M1", method="bumphunter", **options)


def check(ours, path, columns):
    expected = pd.read_csv(path).sort_values(["chr", "start"], ignore_index=True)
    ours = ours.astype({"chrom": str}).sort_values(["chrom", "start"], ignore_index=True)
    pd.testing.assert_frame_equal(
        ours[list(columns)].rename(columns=columns),
        expected[list(columns.values())],
        check_dtype=False,
        rtol=0,
        atol=1e-8,
    )


@pytest.mark.parametrize("gap", [300, 500])
def test_clusters(adata, gap):
    ours = clusters(adata.var["chrom"].to_numpy(), adata.var["pos"].to_numpy(), gap)
    np.testing.assert_array_equal(ours, pd.factorize(adata.var[f"cluster_{gap}"])[0])


@pytest.mark.parametrize("smoother", ["runmed", "loess", "locfit"])
def test_smoothers(adata, folder, smoother):
    expected, var = table(folder / "per_probe.csv.gz"), adata.var
    cluster = pd.factorize(var["cluster_500"])[0]
    ours = smooth(expected["coef"].to_numpy()[None], var["pos"].to_numpy(), cluster, smoother)
    np.testing.assert_allclose(ours[0], expected[smoother], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("unsmoothed", {"cutoff": 0.04321}),
        ("unsmoothed_pickcutoff", {}),
        *((name, {"cutoff": 0.023456, "smoother": name}) for name in ("loess", "locfit", "runmed")),
    ],
)
def test_tables_whatever_the_order_of_probes(adata, folder, name, options):
    shuffled = adata[:, np.random.default_rng(0).permutation(adata.n_vars)].copy()
    ours = hunt(shuffled, permutations=pd.read_csv(folder / "permutations.csv"), **options)
    check(ours, folder / f"table_{name}.csv.gz", REGION | TESTS)
    run = table(folder / "runs.csv").loc[f"table_{name}"]
    assert ours.attrs["cutoff"][1] == pytest.approx(run["cutoff"])
    assert ours.attrs["null_regions"] == run["n_null_regions"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("table_covariate_no_null", {"cutoff": 0.04321, "covariates": "age"}),
        ("regions_default_gap", {"cutoff": 0.03777, "max_gap": 300}),
        ("regions_asymmetric", {"cutoff": (-0.06111, 0.04321)}),
        ("regions_na", {"cutoff": 0.04321}),
    ],
)
def test_regions_without_a_null(adata, folder, name, options):
    if name == "regions_na":
        adata.X[:, 6::7] = np.nan
    check(hunt(adata, n_resamples=0, **options), folder / f"{name}.csv.gz", REGION)


def test_identity_permutation_repeats_the_observed_regions_with_covariates(adata):
    ours = hunt(adata, covariates="age", cutoff=0.04, permutations=np.arange(24)[:, None])
    assert ours.attrs["null_regions"] == len(ours)
    assert (ours["fwer"] == 1).all()


def test_bad_permutations_are_refused(adata):
    with pytest.raises(ValueError, match="every sample number once"):
        hunt(adata, permutations=np.ones((24, 3)))


@given(st.integers(0, 100), st.integers(1, 3000))
def test_streamed_quantile(seed, size):
    values = np.random.default_rng(seed).integers(0, 500, size).astype(float)
    tail = Tail(0.99, size + seed)
    for ahead in np.array_split(values, 6):  # Workers sift before the earlier parts are added.
        for part in [tail.sift(np.append(some, np.nan)) for some in np.array_split(ahead, 3)]:
            tail.add(*part)
    assert tail.quantile() == pytest.approx(np.quantile(values, 0.99))
