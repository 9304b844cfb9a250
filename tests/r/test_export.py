"""Containers and tables on their way to R and back."""

import datetime
import re

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix._robjects.columns import typed_obs
from pybrainmix.r._channels import channels
from pybrainmix.r._design import label_of

pytestmark = [pytest.mark.r, pytest.mark.usefixtures("bioconductor")]

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8) | st.just("NA")
TIMES = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1))


@st.composite
def columns(draw, size):
    def some(values):
        return draw(st.lists(values | st.none(), min_size=size, max_size=size))

    def factor():
        levels = draw(st.lists(TEXT, min_size=1, max_size=4, unique=True))
        return pd.Categorical(some(st.sampled_from(levels)), levels, draw(st.booleans()))

    def zoned():
        return pd.to_datetime(some(TIMES), utc=True).tz_convert("Europe/London").array

    makers = [
        lambda: pd.array(some(st.integers(-(2**31) + 1, 2**31 - 1)), "Int64"),
        lambda: pd.array(some(st.integers(10**11, 10**12)), "Int64"),
        lambda: np.array(some(st.floats(allow_nan=False)), float),
        lambda: pd.array(some(st.booleans()), "boolean"),
        lambda: np.array(some(TEXT), object),
        lambda: pd.to_datetime(some(TIMES.map(datetime.datetime.date))).array,
        factor,
        zoned,
    ]
    return draw(st.sampled_from(makers))()


@st.composite
def phenotypes(draw):
    samples = draw(st.lists(TEXT.filter(bool), min_size=1, max_size=4, unique=True))
    names = draw(st.lists(TEXT.filter(bool), max_size=5, unique=True))
    return pd.DataFrame({name: draw(columns(len(samples))) for name in names}, samples)


def values(column):
    return [None if pd.isna(value) else value for value in column]


@given(phenotypes())
@example(pd.DataFrame({"t": pd.Timestamp("2042-01-01 00:00:00.000025", tz="UTC")}, ["a"]))
def test_phenotypes_lose_nothing(obs):
    adata = anndata.AnnData(np.zeros((len(obs), 1), np.float32), obs=obs.copy())
    back = typed_obs(pbm.r.to_anndata(pbm.r.from_anndata(adata)))
    assert (list(back.index), list(back.columns)) == (list(obs.index), list(obs.columns))
    for name, column in obs.items():
        assert values(back[name]) == values(column)
        if isinstance(column.dtype, pd.CategoricalDtype):
            assert list(back[name].cat.categories) == list(column.cat.categories)
            assert back[name].cat.ordered == column.cat.ordered
        elif column.dtype.kind != "f" and column.notna().any():
            assert back[name].dtype.kind == column.dtype.kind


def test_rs_table_returns_identical_even_through_h5ad(r, golden, tmp_path):
    path = golden / "idat" / "robjects" / "betas_pheno.RData"
    pbm.io.read_rds(path).write_h5ad(tmp_path / "x.h5ad", convert_strings_to_categoricals=True)
    se = pbm.r.from_anndata(anndata.read_h5ad(tmp_path / "x.h5ad"))
    same = """{
        load(path)
        back <- as.data.frame(se@colData)[names(pheno)]
        back$note <- as.character(back$note)
        identical(back, pheno) && identical(is.na(betas), is.na(se@assays@data$beta))
    }"""
    assert r.holds(same, se=se, path=path)


@pytest.mark.parametrize("cls", ["SummarizedExperiment", "RangedSummarizedExperiment"])
def test_a_container_returns_whole(r, raw, cls):
    raw.obsm["proportions"] = pd.DataFrame({"NeuN+": np.linspace(0, 1, 8)}, raw.obs_names)
    pbm.pp.dasen(raw)
    se = pbm.r.from_anndata(raw, cls=cls)
    assert r.holds("class(x) == cls && validObject(x)", x=se, cls=cls)
    back, raw = pbm.r.to_anndata(r("x[, 8:2]", x=se)), raw[:0:-1].copy()
    for layer in (None, "meth", "unmeth", "detection_p", "beads"):
        pd.testing.assert_frame_equal(back.to_df(layer), raw.to_df(layer))
    pd.testing.assert_frame_equal(back.obs, raw.obs, check_dtype=False, check_column_type=False)
    for name, column in raw.var.items():
        assert values(back.var[name]) == values(column)
    for name, entry in raw.obsm.items():
        np.testing.assert_array_equal(back.obsm[name], entry)
    ours, theirs = provenance.info(back), provenance.info(raw)
    assert (ours["genome_build"], ours["normalisations"]) == ("hg19", ["dasen"])
    pd.testing.assert_frame_equal(ours["controls"], theirs["controls"])
    assert [step.name for step in provenance.steps(back)] == ["read_idat", "dasen", "to_anndata"]


def test_proportions_stand_in_coldata(r, raw):
    shares = pd.DataFrame({"NeuN+": np.linspace(0, 1, 8), "Glia": 0.5}, raw.obs_names)
    raw.obsm["proportions"], raw.obsm["proportions_lower"] = shares, shares / 2
    raw.obs["cetygo"] = 0.03
    se = pbm.r.from_anndata(raw)
    assert r.holds("x$`NeuN+`[8] == 1 && x$cetygo[1] == 0.03", x=se)
    assert "proportions_lower" in pbm.r.to_anndata(se).obsm

    back = pbm.r.to_anndata(r("x$Glia <- 1 - x$`NeuN+`; x", x=se))
    np.testing.assert_allclose(back.obsm["proportions"].sum(axis=1), 1)
    assert "proportions_lower" not in back.obsm

    raw.obs["Glia"] = "counted by eye"
    se = pbm.r.from_anndata(raw)
    assert r.holds("x$proportion_Glia[1] == 0.5 && is.character(x$Glia)", x=se)
    assert list(pbm.r.to_anndata(se).obs) == list(raw.obs)


def test_missing_betas_are_na_and_the_copy_outlives_r(r, raw):
    matrix = pbm.r.from_anndata(raw, cls="matrix")
    assert r.holds("anyNA(x) && !any(is.nan(x))", x=matrix)
    back = pbm.r.to_anndata(matrix)
    del matrix
    r("gc(); numeric(1e6); NULL")
    np.testing.assert_array_equal(back.X, raw.X)


def test_probes_without_a_position_are_left_out_of_ranges(r, raw):
    raw.var.loc[raw.var_names[0], "pos"] = pd.NA
    with pytest.warns(UserWarning, match=raw.var_names[0]):
        ranged = pbm.r.from_anndata(raw, cls="RangedSummarizedExperiment")
    assert r.value("nrow(x)", x=ranged)[0] == raw.n_vars - 1


def test_what_a_class_cannot_hold_is_refused(raw):
    with pytest.raises(ValueError, match="Did you mean 'MethylSet'"):
        pbm.r.from_anndata(raw, cls="methylset")
    betas = anndata.AnnData(raw.to_df())
    for cls, cause in [
        ("MethylSet", "layer 'meth'"),
        ("RGChannelSet", "out-of-band"),
        ("GenomicRatioSet", "manifest="),
    ]:
        with pytest.raises(ValueError, match=cause):
            pbm.r.from_anndata(betas, cls=cls)
    pbm.pp.dasen(raw)
    with pytest.raises(ValueError, match="has been through dasen"):
        pbm.r.from_anndata(raw, cls="RGChannelSet")


def test_bead_counts_go_to_their_addresses(raw):
    addresses, assays = channels(raw, extended=True)
    one = raw[:, raw.var["design"] == "I"]
    assert np.isnan(one.layers["beads"]).any()
    for column in ("address_a", "address_b"):
        counts = assays["NBeads"][:, addresses.get_indexer(one.var[column].astype(str))]
        np.testing.assert_array_equal(np.where(counts < 3, np.nan, counts), one.layers["beads"])


def test_bioconductors_annotation_is_named_only_for_its_own_build(raw):
    provenance.update(raw, array="450K")
    assert list(label_of(raw)) == ["IlluminaHumanMethylation450k", "ilmn12.hg19"]
    provenance.update(raw, genome_build="hg38", r_annotation=list(label_of(raw)))
    array, annotation = label_of(raw)
    assert array == "IlluminaHumanMethylation450k"
    assert re.fullmatch(r"pybrainmix\w+\.hg38", annotation)


def test_result_tables(r):
    regions = pd.DataFrame(
        {"chrom": ["chr2", "chr1"], "start": [5, 9], "end": [7, 9], "cell type": ["neuron", "glia"]}
    )
    regions.attrs["genome_build"] = "hg19"
    ranges = pbm.r.from_table(regions)
    assert list(r.value("as.character(x)", x=ranges)) == ["chr2:5-7", "chr1:9"]
    assert r.holds("all(GenomeInfoDb::genome(x) == 'hg19') && x$`cell type`[2] == 'glia'", x=ranges)
    assert r.holds("is(x, 'GRanges') && length(x) == 0", x=pbm.r.from_table(regions[:0]))
    sites = pbm.r.from_table(pd.DataFrame({"probe": ["cg1"], "n": [3], "t": [np.nan]}))
    assert r.holds("identical(x, data.frame(probe = 'cg1', n = 3L, t = NA_real_))", x=sites)


@pytest.mark.parametrize("name", ["cohort.rds", "cohort.RData"])
def test_written_files_read_back(raw, tmp_path, name):
    pbm.r.write_rds(raw, tmp_path / name)
    pd.testing.assert_frame_equal(
        pbm.io.read_rds(tmp_path / name, name="cohort").to_df(), raw.to_df()
    )


def test_a_round_trip_keeps_the_classes_of_cell_types(bioconductor):
    study = pbm.datasets.simulate(20, 2000)
    adata = study.betas()
    pbm.tl.deconvolve(adata, study.panel)
    back = pbm.r.to_anndata(pbm.r.from_anndata(adata))
    sites = pbm.tl.differential(back, "diagnosis", method="ols")
    assert list(sites["cell_type"].unique()) == ["neuron", "glia"]
