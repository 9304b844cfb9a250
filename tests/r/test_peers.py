"""Against minfi and wateRmelon themselves."""

import numpy as np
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


def spread(adata):
    """How much the samples' beta distributions differ."""
    return np.nanquantile(adata.X, [0.1, 0.3, 0.7, 0.9], axis=1).std(axis=1).mean()
