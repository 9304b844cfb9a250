"""What `run` does unasked about donors, unreliable probes, sorted nuclei and a panel's misfits."""

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix.workflow import sorted_nuclei
from pybrainmix.workflow.effects import fit_again


def twice(study, rows, noise=0.01):
    """The cohort, with a second sample from the donors in `rows`."""
    adata = study.betas()
    pbm.tl.deconvolve(adata, study.panel)
    adata.obsm["snps"] = study.raw().obsm["snps"]
    order = np.r_[np.arange(adata.n_obs), rows]
    with pytest.warns(UserWarning, match="not unique"):
        adata = adata[order].copy()
    adata.obs_names = [f"S{i:02d}" for i in range(adata.n_obs)]
    adata.X[-len(rows) :] += np.random.default_rng(0).normal(0, noise, (len(rows), adata.n_vars))
    return adata


def test_a_repeated_donor_column_blocks(study, run):
    adata = twice(study, np.arange(48))
    del adata.obsm["snps"]
    adata.obs = adata.obs.rename(columns={"donor": "Individual_ID"})
    report = run(adata)
    assert "96 samples come from 48 donors. The tests block" in report.finding("donors")
    assert "96 samples come from 48 donors" in report.methods
    assert "changed the sign of whole blocks" in report.methods
    expected = pbm.tl.fit(adata, "diagnosis", block="Individual_ID").sites()
    pd.testing.assert_frame_equal(report.results.sites, expected)
    assert run(adata, independent_samples=True).results.sites.attrs["block"] is None


@pytest.mark.parametrize("labels", ["none", "some", "groups"])
def test_the_snp_probes_show_donors_that_no_column_does(study, run, labels):
    adata = twice(study, np.arange(20))
    donors = adata.obs.pop("donor")
    if labels == "some":
        adata.obs["donor"] = donors.where(np.arange(68) < 58)
    if labels == "groups":
        adata.obs["Subject"] = np.resize(["x", "y", "z"], 68)
    report = run(adata)
    assert "By the SNP probes, 68 samples come from 48 donors" in report.finding("donors")
    found = report.results.adata.obs[report.results.sites.attrs["block"]]
    fit, _ = fit_again(anndata.read_h5ad(report.folder / "data.h5ad"))
    pd.testing.assert_frame_equal(fit.sites(), report.results.sites)
    assert list(pd.factorize(found)[0]) == list(pd.factorize(donors)[0])


def test_one_repeated_donor_does_not_count_twice(study, run):
    results = run(twice(study, [5])).results
    assert (results.sites.attrs["block"], results.left_out) == ("donor", {})
    assert results.sites["p_value"].notna().all()


def test_where_blocks_cannot_be_fitted_one_sample_of_each_donor_is_kept(study, run, monkeypatch):
    def without_blocks(*given, block, fit=pbm.tl.fit, **options):
        if block:
            raise ValueError("Too few blocks.")
        return fit(*given, **options)

    monkeypatch.setattr(pbm.tl, "fit", without_blocks)
    adata = twice(study, [5, 6])
    adata.X[5, :10] = np.nan
    report = run(adata)
    assert set(report.results.left_out) == {"S05", "S49"}
    assert "one sample of each donor is kept" in report.finding("donors")


def test_exact_copies_count_once(study, run):
    adata = twice(study, np.arange(6), noise=0)
    results = run(adata).results
    assert results.left_out["S48"] == "a repeat of the donor of S00"
    assert len(results.left_out) == 6
    once = pbm.tl.fit(adata[:48].copy(), "diagnosis").sites()
    pd.testing.assert_frame_equal(results.sites, once)


@pytest.mark.parametrize("labels", [["no", "yes"], ["AD", "MCI"], ["human"]])
def test_a_column_that_is_plainly_not_of_donors(study, run, labels):
    adata = study.betas()
    del adata.obs["donor"]
    adata.obs["Patient"] = np.resize(labels, adata.n_obs)
    results = run(adata, model="M1", panel=study.panel).results
    assert (results.sites.attrs["block"], results.left_out) == (None, {})
    assert "'Patient' is not taken to name donors" in " ".join(results.warnings)


def test_two_donors_are_adjusted_for(study, run):
    adata = study.betas()
    adata.obs["donor"] = np.repeat(["A", "B"], 24)
    assert "donor [B vs A]" in run(adata, model="M1", panel=study.panel).results.fit.design


def test_real_bulk_cortex_is_masked_and_not_taken_as_sorted(data, run):
    adata = pbm.datasets.cortex_chr22(manifest=None)
    adata.obs["cell type"] = np.resize(["frontal cortex", "cerebellum"], adata.n_obs)
    options = {"model": "M1", "panel": "brain-7-idol"}
    report = run(adata, "braak", **options)
    kept = pbm.pp.filter_probes(adata, sex_chromosomes=False, non_cpg=False).var_names
    assert list(report.results.sites["probe"]) == list(kept) != list(adata.var_names)
    assert f"{adata.n_vars - len(kept):,} of 8,552 probes are masked" in report.finding("probes")
    again = run(report.results.adata, "braak", keep_masked_probes=True, **options).results
    assert len(again.sites) == adata.n_vars
    assert again.adata.obs["markers_missing"].equals(report.results.adata.obs["markers_missing"])


def test_only_real_probes_need_the_lists(study, run, monkeypatch, tmp_path):
    monkeypatch.delenv("PYBRAINMIX_DATA")
    monkeypatch.setenv("PYBRAINMIX_CACHE", str(tmp_path))
    adata = study.betas()
    adata.uns = {}
    assert len(run(adata, model="M1").results.sites) == adata.n_vars
    adata.var_names = [f"cg{6007 * i:08d}" for i in range(adata.n_vars)]
    with pytest.raises(OSError, match=r"could not be masked.*keep_masked_probes=True"):
        run(adata, model="M1")


def misfits(study, count):
    adata = study.betas()
    adata.X[:count] = np.random.default_rng(0).random((count, adata.n_vars))
    return adata


def test_samples_that_the_panel_does_not_fit_are_left_out_of_cell_type_models(study, run):
    adata = misfits(study, 3)
    report = run(adata, panel=study.panel)
    assert list(report.results.left_out) == list(adata.obs_names[:3])
    assert f"{adata.obs_names[2]}: CETYGO above 0.1" in report.finding("untested")
    assert list(report.results.fit.design.index) == list(adata.obs_names[3:])
    assert len(pd.read_csv(report.folder / "proportions.csv")) == 48


def test_if_most_do_not_fit_only_m1_goes_on(study, run):
    with pytest.raises(ValueError, match=r"does not fit 30 of 48.*model='M1'"):
        run(misfits(study, 30), panel=study.panel)
    assert len(run(misfits(study, 30), panel=study.panel, model="M1").results.fit.design) == 48


def test_real_sorted_nuclei(data, run):
    path, manifest = data / "downloads/flowSorted.RData", data / "manifests/450k.csv.gz"
    adata = pbm.io.read_rds(path, manifest=manifest)
    with pytest.raises(ValueError, match=r"look like sorted.*NeuN_pos.*sorted='CellType'"):
        run(adata, "age")
    adata.obs["kind"] = adata.obs.pop("CellType").map({"NeuN_pos": "A", "NeuN_neg": "B"})
    with pytest.raises(ValueError, match=r"look like sorted.* samples are over 70% neurons"):
        run(adata, "age", model="M1")

    wrong = adata.obs_names[adata.obs["kind"] == "A"][0]
    adata.obs.loc[wrong, "kind"] = "B"
    results = run(adata, "age", sorted="kind").results
    assert "nearest to A" in results.left_out[wrong]
    by_hand = adata[~adata.obs_names.isin(results.left_out)].copy()
    pbm.pp.adjusted_dasen(by_hand, groupby="kind")
    by_hand = pbm.pp.filter_probes(by_hand, sex_chromosomes=False, non_cpg=False)
    for kind in "AB":
        expected = pbm.tl.differential(by_hand[by_hand.obs["kind"] == kind], "age", model="M1")
        found = results.sites[results.sites["cell_type"] == kind]
        np.testing.assert_allclose(found["t"], expected["t"], atol=1e-4)
    assert "stratum" not in results.sites
    assert set(results.regions["cell_type"]) == {"A", "B"}


def test_sorted_types_within_strata(study, run):
    adata = study.sorted(16).raw()
    adata.obs["bank"] = np.repeat(["north", "south"], 24)
    report = run(adata, "age", sorted="cell_type", by="bank")
    sites, steps = report.results.sites, provenance.steps(report.results.adata)
    assert sites.groupby(["stratum", "cell_type"], observed=True).ngroups == 6
    assert set(sites["cell_type"]) == set(study.panel.cell_types)
    assert sites.attrs["block"] is None
    assert [step.name for step in steps][2:5] == ["pfilter", "check_sorting", "adjusted_dasen"]
    fit, _ = fit_again(anndata.read_h5ad(report.folder / "data.h5ad"))
    np.testing.assert_array_equal(fit.sites()["t"], sites["t"])
    assert "in Neuron of south" in report.finding("inflation")


def test_sorted_types_can_be_compared_with_each_other(study, run):
    results = run(study.sorted(8).betas(), "cell_type", sorted="cell_type").results
    assert results.sites.attrs["block"] == "donor"
    assert results.sites["contrast"].nunique() == 2


@pytest.mark.parametrize(
    "neurons", [(0.53, 0.3), (0.8, 0.3), (0.85, 0.8), (0.8, 0.25), (0.05, 0.45), (0.03, 0.03)]
)
def test_brain_regions_do_not_look_sorted(neurons):
    for seed in range(5):
        study = pbm.datasets.simulate(24, 200, neurons=neurons, seed=seed)
        adata = study.betas()
        adata.obsm["proportions"] = study.proportions
        sorted_nuclei.refuse_by_purity(adata)
    adata.obsm["proportions"][:] = np.eye(3)[np.arange(24) % 3]
    with pytest.raises(ValueError, match="8 of 24 samples"):
        sorted_nuclei.refuse_by_purity(adata)


def test_which_labels_name_sorted_nuclei():
    bulk = {"cell_type": ["bulk", "cerebellum"], "dx": ["motor neuron disease", "glioma"]}
    bulk |= {"sign": ["+", "-"], "NeuN": [0.3, 0.4], "Olig2": ["positive", "negative"]}
    sorted_nuclei.refuse_by_labels(pd.DataFrame(bulk))
    for labels in (["NeuN+", "NeuN-/SOX10+"], ["Neuron", "glia"], ["cell type: NeuN neg"] * 2):
        with pytest.raises(ValueError, match="sorted='fraction'"):
            sorted_nuclei.refuse_by_labels(pd.DataFrame(bulk | {"fraction": labels}))
    with pytest.raises(ValueError, match="sorted='NeuN'"):
        sorted_nuclei.refuse_by_labels(pd.DataFrame({"NeuN": ["+", "-"]}))
