import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix._stats.preprocess import quality
from pybrainmix.pp._qc.technical import conversion
from tests.support import table


@pytest.fixture(scope="module")
def _cohort():
    return pbm.datasets.simulate(4, 4000).sorted(6).raw()


@pytest.fixture
def cohort(_cohort):
    """Three fractions from each of six donors."""
    return _cohort.copy()


def failures(adata, **options):
    """Run qc, and return the failed checks of each failed sample by row."""
    pbm.pp.qc(adata, **options)
    verdicts = adata.obs.filter(regex="^qc_(?!pc).+_pass$").reset_index(drop=True)
    assert list(adata.obs["qc_pass"]) == list(verdicts.all(axis=1))
    assert list(pbm.pp.qc_summary(adata).failed) == list(adata.obs_names[~adata.obs["qc_pass"]])
    return {
        row: [name[3:-5] for name in passed.index[~passed]]
        for row, passed in verdicts.iterrows()
        if not passed.all()
    }


def rows_of(adata, donor):
    return np.flatnonzero(adata.obs["donor"] == adata.obs["donor"].unique()[donor])


def test_good_samples_pass_every_check(cohort, tmp_path):
    assert failures(cohort) == {}
    cohort.write_h5ad(tmp_path / "qc.h5ad")
    back = anndata.read_h5ad(tmp_path / "qc.h5ad")
    summary = pbm.pp.qc_summary(back)
    assert (summary.not_run, summary.outliers) == ({}, {})
    assert list(back.obs["qc_predicted_sex"]) == list(back.obs["sex"])
    arguments = provenance.steps(back)[-1].arguments
    assert (arguments["min_conversion"], arguments["donor"]) == (80, "donor")


def test_golden_cohort_equals_watermelon_and_loses_its_bad_sample(raw, golden):
    assert failures(raw) == {5: ["intensity", "conversion", "detection"]}
    bscon = table(golden / "idat/expected/bscon.csv")["bscon"]
    np.testing.assert_allclose(raw.obs["qc_conversion"], bscon, rtol=1e-12)
    np.testing.assert_array_equal(raw.obs["qc_median_meth"], np.median(raw.layers["meth"], axis=1))
    kept = raw[raw.obs["qc_pass"]].copy()
    assert "conversion of 71.8%" in pbm.pp.qc_summary(kept).failed["9900110037_R05C01"][1]


def test_epic_conversion_controls_pair_by_name(data):
    path = data / "downloads" / "manifest-epic_control-probes.csv.gz"
    controls = pd.read_csv(path).rename(columns={"Control_Type": "type", "Extended_Type": "name"})
    controls = controls[controls["type"] == "BISULFITE CONVERSION I"]
    # C1 and C2 are green and C3 to C5 red; then U1 to U5. The ratios are 0.5, 0.6, … 0.9.
    green, red = [50, 600, 1, 1, 1, 50, 400, 1, 1, 1], [1, 1, 7, 80, 900, 1, 1, 3, 20, 100]
    readings = {"controls_green": np.array([green]), "controls_red": np.array([red])}
    adata = AnnData(np.zeros((1, 1)), obsm=readings)
    provenance.update(adata, controls=controls)
    assert conversion(adata, 80).columns["qc_conversion"] == pytest.approx([70])


def test_each_planted_fault_fails_its_own_check(cohort):
    cohort.layers["unmeth"][0] /= 20
    controls = cohort.uns["pybrainmix"]["controls"]
    bisulfite = controls["type"].str.startswith("BISULFITE").to_numpy()
    cohort.obsm["controls_green"][3, bisulfite] = cohort.obsm["controls_red"][3, bisulfite] = 5000
    cohort.layers["detection_p"][6, ::50] = 0.2
    cohort.X[9, ::30] = np.nan
    sexes = list(cohort.obs["sex"])
    sexes[12] = {"F": "male", "M": "Female"}[sexes[12]]
    cohort.obs["sex"] = sexes
    assert failures(cohort) == {
        0: ["intensity"],
        3: ["conversion"],
        6: ["detection"],
        9: ["missing"],
        12: ["sex"],
    }
    assert failures(cohort, max_missing=5, skip=["sex", "intensity"]).keys() == {3, 6}


def test_swapped_samples_fail_and_their_donors_others_pass(cohort):
    i, j = rows_of(cohort, 0)[0], rows_of(cohort, 1)[0]
    cohort.obsm["snps"].iloc[[i, j]] = cohort.obsm["snps"].iloc[[j, i]].to_numpy()
    assert failures(cohort) == {i: ["identity"], j: ["identity"]}
    (reason,) = pbm.pp.qc_summary(cohort).failed[cohort.obs_names[i]]
    assert "differs from other samples" in reason
    assert f"of donor {cohort.obs['donor'].iloc[j]}" in reason


def test_one_person_as_two_donors(cohort):
    pair = rows_of(cohort, 0)[:2]
    adata = cohort[[*pair, rows_of(cohort, 1)[0]]].copy()
    adata.obs["donor"] = ["a", "b", "c"]
    assert failures(adata) == {0: ["identity"], 1: ["identity"]}
    del adata.obs["donor"]
    assert failures(adata) == {}
    assert "2 samples share a genotype" in pbm.pp.qc_summary(adata).not_run["identity"]
    assert adata.obs["qc_snp_nearest"].iloc[0] == adata.obs_names[1]


def test_a_failed_assay_does_not_accuse_its_donors_other_sample(cohort):
    adata = cohort[[*rows_of(cohort, 0)[:2], *rows_of(cohort, 1)]].copy()
    adata.layers["meth"][0] /= 100
    adata.obsm["snps"].iloc[0] = np.random.default_rng(0).random(adata.obsm["snps"].shape[1], "f")
    assert failures(adata) == {0: ["intensity"]}


def test_strangers_do_not_match_by_chance_in_a_large_cohort():
    snps = np.random.default_rng(0).binomial(2, 0.5, (2000, 20)) / 2
    snps[-1] = snps[0]
    assert (np.corrcoef(snps) > 0.8).sum() > 2000 + 2
    pairs = quality.match_genotypes(snps, np.arange(2000), 0.8).pairs
    assert pairs.tolist() == [[0, 1999], [1999, 0]]


def test_coded_sexes_need_their_mapping(cohort):
    cohort.obs["sex"] = np.where(cohort.obs["sex"] == "M", 1.0, 2.0)
    assert failures(cohort) == {}
    assert "sex_codes=" in pbm.pp.qc_summary(cohort).not_run["sex"]
    assert failures(cohort, sex_codes={1: "M", 2: "female"}) == {}
    assert len(failures(cohort, sex_codes={1: "F", 2: "M"})) == cohort.n_obs


@pytest.mark.parametrize("sex", ["F", "M"])
def test_one_sex_only(cohort, sex):
    adata = cohort[cohort.obs["sex"] == sex].copy()
    assert failures(adata) == {}
    adata.obs["sex"] = ["M" if sex == "F" else "F"] + [sex] * (adata.n_obs - 1)
    assert failures(adata) == {0: ["sex"]}


def test_good_samples_pass_after_other_steps(cohort):
    filtered = pbm.pp.pfilter(cohort)
    assert failures(filtered) == {}
    pbm.pp.noob(filtered)
    assert failures(filtered) == {}
    assert pbm.pp.qc_summary(filtered).not_run["intensity"].endswith("through noob")
    assert failures(cohort[:1].copy()) == {}


def test_betas_alone_with_masked_probes(cohort):
    adata = AnnData(cohort.X)
    adata.X[:, ::10] = np.nan
    adata.X[4] = np.nan
    assert failures(adata) == {4: ["missing"]}
    not_run = pbm.pp.qc_summary(adata).not_run
    assert list(not_run) == ["intensity", "conversion", "detection", "sex", "identity"]


def test_an_outlier_is_flagged_but_passes():
    adata = pbm.datasets.simulate(24, 2000).betas()
    adata.X[7] = adata.X[7] * 0.6 + 0.2
    assert failures(adata) == {}
    assert list(pbm.pp.qc_summary(adata).outliers) == [adata.obs_names[7]]
    autosomal = adata.X[:, ~adata.var["chrom"].isin(["chrX", "chrY"])]
    left, singular, _ = np.linalg.svd(autosomal - autosomal.mean(axis=0), full_matrices=False)
    scores = adata.obs[["qc_pc1", "qc_pc2"]]
    np.testing.assert_allclose(abs(scores), abs(left[:, :2] * singular[:2]), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sex": "Sexx"}, "Did you mean 'sex'"),
        ({"max_missing": -1}, "max_missing"),
        ({"skip": ["snp"]}, "Unknown check"),
    ],
)
def test_bad_options_change_nothing(cohort, options, cause):
    with pytest.raises(ValueError, match=cause):
        pbm.pp.qc(cohort, **options)
    assert "qc_pass" not in cohort.obs


@pytest.mark.parametrize("intensities", [True, False])
def test_real_cortex_has_one_donor_of_the_wrong_sex(flow_sorted, intensities):
    if not intensities:
        flow_sorted = AnnData(flow_sorted.X, obs=flow_sorted.obs, var=flow_sorted.var)
    pbm.pp.qc(flow_sorted)
    wrong = ["stated to be female, but looks male"]
    assert pbm.pp.qc_summary(flow_sorted).failed == {"1497_N": wrong, "1497_G": wrong}


@pytest.mark.parametrize(
    "name", ["melon.rda", "FlowSorted.Blood.450k.sub.RData", "RGsetEx.sub.rda"]
)
def test_real_good_samples_pass(data, name):
    adata = pbm.io.read_rds(data / "robjects" / name, manifest=data / "manifests" / "450k.csv.gz")
    assert failures(adata) == {}
