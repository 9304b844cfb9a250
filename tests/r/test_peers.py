"""Against minfi and wateRmelon themselves."""

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from tests.support import assert_matches, table

pytestmark = [pytest.mark.peers, pytest.mark.usefixtures("peers")]


@pytest.fixture
def expected(golden):
    return lambda name: table(golden / "idat" / "expected" / f"{name}.csv.gz")


@pytest.fixture
def real(data):
    path, manifest = data / "robjects" / "RGsetEx.sub.rda", data / "manifests" / "450k.csv.gz"
    return pbm.io.read_rds(path, manifest=manifest)


@pytest.fixture
def blood(data):
    path = data / "robjects" / "FlowSorted.Blood.450k.sub.RData"
    return pbm.io.read_rds(path, manifest=data / "manifests" / "450k.csv.gz")[:3].copy()


def test_idat_files_go_through_minfi(golden, raw):
    folder = golden / "idat" / "raw"
    adata = pbm.io.read_idat(folder, manifest=folder / "manifest.csv.gz", engine="r")
    (step,) = provenance.steps(adata)
    assert step.engine == "r"
    assert "minfi" in step.versions
    np.testing.assert_array_equal(adata.layers["beads"], raw.layers["beads"])


def test_minfi_accepts_channels_of_an_array_without_packages(r, raw, expected):
    channels = pbm.r.from_anndata(raw, cls="RGChannelSet")
    for code, name in [
        ("minfi::getBeta(minfi::preprocessRaw(x))", "beta_raw"),
        ("minfi::detectionP(x)", "detection_p"),
        ("minfi::getBeta(minfi::preprocessNoob(x))", "beta_noob"),
    ]:
        answer = expected(name)
        np.testing.assert_allclose(r.value(code, x=channels).loc[answer.index], answer, atol=1e-6)
    np.testing.assert_array_equal(pbm.r.to_anndata(channels).X, raw.X)


def test_channels_equal_those_that_minfi_read(r, raw, golden):
    same = """{
        theirs <- readRDS(path)[rownames(x), ]
        all(sapply(c(minfi::getGreen, minfi::getRed), function(get) get(x) == get(theirs)))
    }"""
    channels = pbm.r.from_anndata(raw[:, ::3].copy(), cls="RGChannelSet")
    assert r.holds(same, x=channels, path=golden / "idat" / "robjects" / "RGChannelSetExtended.rds")


@pytest.mark.parametrize(
    ("cls", "step"),
    [
        ("MethylSet", "minfi::mapToGenome(minfi::ratioConvert(x))"),
        ("GenomicMethylSet", "minfi::ratioConvert(x)"),
        ("RatioSet", "minfi::mapToGenome(x)"),
        ("GenomicRatioSet", "sort(x)"),
    ],
)
def test_minfi_accepts_the_other_classes(r, raw, expected, cls, step):
    exported = pbm.r.from_anndata(raw, cls=cls)
    assert r.holds("validObject(x) && is(x, cls)", x=exported, cls=cls)
    back = pbm.r.to_anndata(r(step, x=exported))
    assert_matches(back, expected("beta_raw"), atol=1e-6)
    assert back.var["pos"].equals(raw.var["pos"][back.var_names])


def test_watermelons_work_is_not_repeated(r, raw, expected):
    r("suppressPackageStartupMessages(library(minfi))")
    normalised = r(
        "wateRmelon::dasen(x)", x=pbm.r.from_anndata(pbm.pp.pfilter(raw), cls="MethylSet")
    )
    back = pbm.r.to_anndata(normalised)
    assert_matches(back, expected("beta_pfilter_dasen_getbeta"), atol=5e-5)
    assert provenance.normalisations(back) == ["dasen"]


def test_the_manifest_comes_from_an_installed_package(r, data, real):
    r.require("IlluminaHumanMethylation450kmanifest")
    adata = pbm.r.to_anndata(r("get(load(path))", path=data / "robjects" / "RGsetEx.sub.rda"))
    assert_matches(adata, real.to_df("detection_p").T, atol=0, layer="detection_p")
    assert adata.obsm["snps"].shape == (6, 65)


def test_noob(r, raw, expected):
    search_path = list(r.value("search()"))
    result = pbm.r.normalize(raw[:, ::-1].copy(), "noob")
    assert_matches(result, expected("beta_noob"), atol=1e-6)
    assert provenance.normalisations(result) == ["noob"]
    assert [name for name in r.value("search()") if "pybrainmix" in name] == [
        name for name in search_path if "pybrainmix" in name
    ]


def test_funnorm(r, data, real):
    r.require("IlluminaHumanMethylation450kanno.ilmn12.hg19")
    sex = list(real.obs["sex"])
    code = "minfi::getBeta(minfi::preprocessFunnorm(get(load(path)), sex = sex))"
    answer = r.value(code, path=data / "robjects" / "RGsetEx.sub.rda", sex=sex)
    assert_matches(pbm.r.normalize(real, "funnorm", sex=sex), answer, atol=1e-6)


def test_quantile(raw):
    result = pbm.r.normalize(raw, "quantile", sex=raw.obs["Sex"])
    assert result.shape == raw.shape
    assert spread(result) < spread(raw) / 2
    del raw.var["island"]
    with pytest.raises(ValueError, match="stratified=False"):
        pbm.r.normalize(raw, "quantile")


def test_adjusted_dasen_is_dasen_on_the_autosomes(raw):
    result = pbm.r.normalize(raw, "adjustedDasen", offset_fit=False)
    autosomal = raw[:, ~raw.var["chrom"].isin(["chrX", "chrY"])].copy()
    quantiles = """function(x, design) {
        for (i in split(seq_along(design), design)) x[i, ] <- limma::normalizeQuantiles(x[i, ])
        x
    }"""
    answer = pbm.r.apply(autosomal, quantiles, autosomal.var["design"], layer="meth")
    assert_matches(result, answer.to_df("meth").T, atol=0.01, layer="meth")


def test_bmiq_moves_type_two_alone(r, raw):
    r.require("RPMM")
    raw = raw[:2].copy()
    result, one = pbm.r.normalize(raw, "BMIQ"), (raw.var["design"] == "I").to_numpy()
    inner = one & (raw.X > 0) & (raw.X < 1)  # BMIQ nudges exact zeros and ones
    np.testing.assert_array_equal(result.X[inner], raw.X[inner])
    assert 0.001 < np.nanmean(np.abs(result.X - raw.X)[:, ~one]) < 0.1


def test_watermelon_counts_beads_and_filters_the_extended_set(r, raw):
    channels = pbm.r.from_anndata(raw, cls="RGChannelSetExtended")
    assert r.holds("validObject(x)", x=channels)
    counts = pbm.r.apply(raw, "wateRmelon::beadcount", cls="RGChannelSetExtended")
    np.testing.assert_array_equal(counts.loc[raw.var_names].T, raw.layers["beads"])
    theirs = pbm.r.apply(raw, "wateRmelon::pfilter", cls="RGChannelSetExtended")
    ours = pbm.pp.pfilter(raw)
    assert ours.n_vars < raw.n_vars
    pd.testing.assert_frame_equal(theirs.to_df(), ours.to_df())
    assert provenance.normalisations(theirs) == []


@pytest.mark.parametrize("cls", ["MethylSet", "RatioSet"])
def test_map_to_genome_keeps_our_positions_and_the_record_of_dasen(r, blood, cls):
    blood.var["pos"] += 1000
    provenance.update(blood, genome_build="hg38")
    pbm.pp.dasen(blood)
    exported = pbm.r.from_anndata(blood, cls=cls)
    back = pbm.r.to_anndata(r("suppressWarnings(minfi::mapToGenome(x))", x=exported))
    assert back.var["pos"].equals(blood.var["pos"][back.var_names])
    assert provenance.info(back)["genome_build"] == "hg38"
    assert provenance.normalisations(back) == ["dasen"]


def test_on_another_build_bioconductors_snps_still_serve(r, real):
    r.require("IlluminaHumanMethylation450kanno.ilmn12.hg19")
    real = real[:, real.var["pos"].notna()].copy()
    on_hg19 = pbm.r.apply(real, "minfi::dropLociWithSnps", cls="GenomicRatioSet")
    provenance.update(real, genome_build="hg38")
    on_hg38 = pbm.r.apply(real, "minfi::dropLociWithSnps", cls="GenomicRatioSet")
    assert on_hg38.n_vars < real.n_vars
    assert list(on_hg38.var_names) == list(on_hg19.var_names)


@pytest.mark.parametrize(("name", "cls"), [("getM", "MethylSet"), ("detectionP", "RGChannelSet")])
def test_minfis_other_matrices_stay_out_of_x(raw, name, cls):
    assert pbm.r.apply(raw, f"minfi::{name}", cls=cls).shape == raw.shape[::-1]
    assert pbm.r.apply(raw, "minfi::getBeta", cls=cls).shape == raw.shape


def test_functions_that_need_their_package_attached(r, blood):
    assert not r.holds("'package:wateRmelon' %in% search()")
    ages = pbm.r.apply(blood, "wateRmelon::agep")
    assert list(ages.index) == list(blood.obs_names)
    assert ages["horvath.age"].notna().all()
    with pytest.warns(UserWarning, match="Missing"):
        sexes = pbm.r.apply(blood, "function(x) wateRmelon::estimateSex(x)")
    assert sexes["predicted_sex"].notna().sum() == 3


def test_bumphunters_result_is_its_table(r, raw):
    r.require("bumphunter")
    raw = raw[:, np.isfinite(raw.X).all(axis=0)].copy()
    options = {"chr": raw.var["chrom"].astype(str), "pos": raw.var["pos"], "cutoff": 0.1, "B": 2}
    design = np.column_stack([np.ones(8), [0, 1] * 4])
    table = pbm.r.apply(raw, "bumphunter::bumphunter", design, **options)
    assert (table["value"].abs() > 0.1).all()
    assert r.value("length(x)", x=pbm.r.from_table(table))[0] == len(table) > 0


def test_each_group_is_normalised_alone(raw):
    raw.obs["sorted"], sex = list("abbaabab"), list(raw.obs["Sex"])
    result = pbm.r.normalize(raw, "quantile", groupby="sorted", sex=sex)
    rows = raw.obs["sorted"] == "b"
    alone = pbm.r.normalize(raw[rows].copy(), "quantile", sex=raw.obs["Sex"])
    np.testing.assert_array_equal(result[rows].X, alone.X)


@pytest.mark.parametrize("method", ["noob", "funnorm", "quantile", "bmiq", "adjusteddasen"])
def test_an_unknown_option_is_refused(raw, method):
    with pytest.raises(ValueError, match=f"Unknown option of {method} 'npcs'"):
        pbm.r.normalize(raw, method, npcs=3)


def spread(adata):
    """How much the samples' beta distributions differ."""
    return np.nanquantile(adata.X, [0.1, 0.3, 0.7, 0.9], axis=1).std(axis=1).mean()
