"""Small files in the layouts that people really have, each with its right result.

The usual betas are those of two samples at three probes. Their signals add up to 5000, and their
donors are aged 54 and 67.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm

INPUTS = Path(__file__).parents[1] / "inputs"
MANIFEST = INPUTS / "b-geo" / "manifest.csv"
PROBES = ["cg00000101", "cg00000102", "cg00000103"]
BETAS = np.array([[0.1, 0.5, 0.9], [0.2, 0.6, 0.8]])
PLAIN, ACCESSIONS = ["S1", "S2"], ["GSM8000001", "GSM8000002"]
BARCODES = ["200712340001_R01C01", "200712340001_R02C01"]
LONG = [f"{accession}_{barcode}" for accession, barcode in zip(ACCESSIONS, BARCODES, strict=True)]


def find(name):
    (path,) = INPUTS.glob(f"*/{name}")
    return path


def read(name, samples=None, **options):
    return pbm.io.read_table(find(name), samples=samples and find(samples), **options)


def assert_usual(adata, names, *, signals=False, ages=False):
    assert (list(adata.obs_names), sorted(adata.var_names)) == (names, PROBES)
    betas = BETAS[: len(names)]
    np.testing.assert_allclose(adata.to_df()[PROBES], betas, rtol=1e-6)
    if signals:
        np.testing.assert_allclose(adata.to_df("meth")[PROBES], 5000 * betas)
        np.testing.assert_allclose(adata.to_df("unmeth")[PROBES], 5000 - 5000 * betas)
    if ages:
        assert list(adata.obs["age"]) == [54, 67]


def test_detection_p_in_pairs():
    assert_usual(adata := read("detectp-pairs.csv"), ["Sample1", "Sample2"])
    np.testing.assert_allclose(adata.layers["detection_p"], [[0, 0.02, 0], [0.01, 0, 0.3]])


def test_results_are_no_samples():
    with pytest.raises(ValueError, match=r"results of an analysis \(estimate, se, p\), and no sam"):
        read("results-only.csv")
    with pytest.warns(UserWarning, match=r"not taken for samples: estimate, se, p\."):
        assert_usual(read("results-and-betas.csv"), PLAIN)


@pytest.mark.parametrize(
    ("name", "names", "signals"),
    [
        ("probe-maf.csv", PLAIN, False),
        ("hybridization-ref.txt", ["TCGA-00-0001-01A", "TCGA-00-0002-01A"], False),
        ("no-separator.csv", BARCODES, True),
        ("sample-and-signals.txt", ["SAMPLE 1", "SAMPLE 2"], True),
        ("200712340001_R01C01_processed.csv", BARCODES[:1], True),
        ("repeated-row.csv", PLAIN, False),
        ("gdc-annotated.txt", ["gdc-annotated"], False),
    ],
)
def test_layouts(name, names, signals):
    assert_usual(read(name), names, signals=signals)


def test_methylpreps_detection():
    adata = read("200712340001_R01C01_processed.csv")
    np.testing.assert_allclose(adata.layers["detection_p"], [[0.001, 0.02, 0]])
    assert list(adata.obs.iloc[0]) == ["200712340001", "R01C01"]


def test_one_sample_needs_no_header():
    adata = read("example.level3betas.txt")
    assert (list(adata.obs_names), list(adata.var_names)) == (["example"], PROBES)
    np.testing.assert_allclose(adata.X, [[0.1, np.nan, 0.9]])


@pytest.mark.parametrize(
    ("name", "samples", "names"),
    [
        ("betas-by-accession.csv", "empty_series_matrix.txt", ACCESSIONS),
        ("betas-by-title.csv", "empty_series_matrix.txt", PLAIN),
        ("betas-by-accession.csv", "full_series_matrix.txt", ACCESSIONS),
        ("barcodes-over-accessions.csv", "phenotypes.csv", ["GSM7000001", "GSM7000002"]),
        ("barcodes-over-accessions.csv", "by-barcode.csv", ["GSM7000001", "GSM7000002"]),
        ("betas.csv", "slide-and-array.csv", PLAIN),
        ("long-names.csv", "by-accession.csv", LONG),
        ("long-names.csv", "by-barcode.csv", LONG),
        ("r-names.csv", "by-id.csv", ["X2007.01", "BA9.02"]),
    ],
)
def test_joins(name, samples, names):
    assert_usual(adata := read(name, samples), names, ages=True)
    if "series" in samples:
        assert list(adata.obs["diagnosis"]) == ["control", "case"]


@pytest.mark.parametrize(
    "sheet",
    [find("empty_series_matrix.txt"), find("phenotypes.csv"), pd.read_csv(find("phenotypes.csv"))],
    ids=["series matrix", "accessions", "data frame"],
)
def test_geo_tables_as_sample_sheets(sheet):
    adata = pbm.io.read_idat(find("idats"), sample_sheet=sheet, manifest=MANIFEST)
    assert_usual(adata := adata[LONG], LONG, ages=True)
    assert list(adata.obs["position"]) == ["R01C01", "R02C01"]
    assert list(adata.obs["diagnosis"]) == ["control", "case"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("repeated-key", {"tissue": ["brain", "brain"], "tissue_2": ["cortex", "cerebellum"]}),
        (
            "no-key",
            {"characteristics": ["female", "male"], "characteristics_2": ["control", "case"]},
        ),
        ("key-case", {"Sex": ["F", "M"]}),
    ],
)
def test_no_characteristic_is_lost(name, expected):
    assert read(f"{name}_series_matrix.txt").obs.to_dict("list") == {"title": PLAIN, **expected}


def test_a_dash_is_a_label_beside_a_plus_and_missing_among_numbers():
    obs = read("two.csv", "neun.csv").obs
    assert list(obs["NeuN"]) == ["+", "-"]
    np.testing.assert_array_equal(obs["pmi"], [12, np.nan])


def test_true_and_false_are_booleans():
    smoker = read("two.csv", "true-false.csv").obs["smoker"]
    assert (smoker.dtype, list(smoker)) == (bool, [True, False])


def test_numbered_sex_chromosomes():
    adata = read("chromosomes.csv")
    assert list(adata.var["chrom"]) == ["chr1", "chrX", "chrY"]
    kept = pbm.pp.filter_probes(adata, cross_hybridising=False, snps=False)
    assert list(kept.var_names) == PROBES[:1]


def assert_effects(adata, variable, expected, df, **options):
    sites = pbm.tl.differential(adata, variable, model="M1", method="ols", **options)
    assert set(sites["contrast"]) == set(expected)
    assert set(sites["df"]) == {df}
    for contrast, estimates in expected.items():
        found = sites[sites["contrast"] == contrast].sort_values("probe")["estimate"]
        np.testing.assert_allclose(found, estimates, atol=1e-6)


def test_genotypes_stay_apart():
    expected = {"Aa vs AA": [0.2, 0.3], "aa vs AA": [0.5, 0]}
    assert_effects(read("nine.csv", "genotypes.csv"), "genotype", expected, 6, reference="AA")
    adata, expected = read("nine.csv", "tasters.csv"), {"Tt vs tt": [-0.35, -0.15]}
    assert_effects(adata, "genotype", expected, 7, reference="tt")
    adata.obs["typed"] = ["Tt"] * 3 + ["tt"] * 6
    assert_effects(adata, "typed", expected, 7, reference="tt")
    adata.obs["group"] = ["case"] * 3 + ["control"] * 5 + ["Control"]
    assert_effects(adata, "group", {"case vs control": [-0.35, -0.15]}, 7)


@pytest.mark.parametrize("column", ["array", "barcode", "SentrixID", "Sentrix_ID"])
def test_slide_numbers_are_groups_by_any_name(column):
    adata = read("nine.csv", "slides.csv")
    adata.obs[column] = adata.obs["array"]
    assert_effects(adata, "group", {"case vs control": [0.005, 0]}, 5, technical=column)


@pytest.mark.parametrize(
    ("name", "encoding", "line"),
    [("sheet-utf16.txt", "utf-16", 1), ("sheet-1252.csv", "cp1252", 2)],
)
def test_sheets_in_other_encodings(name, encoding, line):
    sheet = pbm.io.read_sample_sheet(find(name), encoding=encoding)
    assert sheet["Site"].to_dict() == dict(zip(BARCODES, ["Zürich", "Besançon"], strict=True))
    with pytest.raises(ValueError, match=f"{name} is not UTF-8 text, at line {line}.*encoding="):
        pbm.io.read_sample_sheet(find(name))
    options = {"sample_sheet": find(name), "manifest": MANIFEST, "encoding": encoding}
    assert list(pbm.io.read_idat(find("idats"), **options).obs["Site"]) == list(sheet["Site"])


def test_a_series_matrix_in_latin_1():
    assert_usual(read("latin1_series_matrix.txt", encoding="latin-1"), ACCESSIONS, ages=True)
    with pytest.raises(ValueError, match="encoding='latin-99' is no encoding"):
        read("latin1_series_matrix.txt", encoding="latin-99")


@pytest.mark.parametrize("name", ["subclass", "champ", "sigdfs"])
def test_r_objects(name):
    adata = pbm.io.read_rds(find(f"{name}.rds"), manifest=MANIFEST)
    assert_usual(adata, PLAIN, signals=name == "sigdfs", ages=name != "sigdfs")
