import shutil

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix.io._idat_format import read_header, read_vectors
from tests.support import assert_matches, table


@pytest.fixture
def folder(golden, tmp_path):
    """A copy of golden/idat/raw that a test may damage."""
    for path in (golden / "idat" / "raw").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    return tmp_path


def read(folder, **options):
    return pbm.io.read_idat(folder, manifest=folder / "manifest.csv.gz", **options)


def test_equals_minfi(golden, engine):
    adata, expected = read(golden / "idat" / "raw", engine=engine), golden / "idat" / "expected"
    meth = table(expected / "meth.csv.gz")
    assert list(adata.var_names) == list(meth.index)
    assert list(adata.obs_names) == list(meth.columns)
    assert_matches(adata, meth, layer="meth", atol=0)
    assert_matches(adata, table(expected / "unmeth.csv.gz"), layer="unmeth", atol=0)
    assert_matches(adata, table(expected / "beadcount.csv.gz"), layer="beads", atol=0)
    assert_matches(adata, table(expected / "detection_p.csv.gz"), layer="detection_p", atol=1e-6)
    assert_matches(adata, table(expected / "beta_raw.csv.gz"), atol=1e-6)
    snps = table(expected / "snp_beta.csv")
    pd.testing.assert_frame_equal(adata.obsm["snps"].T, snps, check_dtype=False, atol=1e-6)


def test_keeps_the_sheet_and_the_positions(raw):
    first = raw.obs.iloc[0]
    assert (first["slide"], first["position"], first["Age"]) == ("9900110022", "R01C01", 77)
    probe = raw.var.loc["cg21235358"]
    assert list(probe[["chrom", "pos", "design", "channel"]]) == ["chr11", 39564684, "I", "Red"]
    assert probe["gene"] == "SIMG168"
    assert raw.uns["pybrainmix"]["genome_build"] == "hg19"


@pytest.mark.parametrize("key", ["oob_green", "controls_green", "oob_red", "snps_red"])
def test_keeps_readings_by_address(raw, golden, key):
    colour = "Grn" if key.endswith("green") else "Red"
    idat = read_vectors(read_header(golden / f"idat/raw/9900110022_R01C01_{colour}.idat"))
    addresses = raw.uns["pybrainmix"]["addresses"][key]
    np.testing.assert_array_equal(
        raw.obsm[key][0], pd.Series(idat.means, idat.addresses)[addresses]
    )
    if key == "oob_green":
        red = raw.var[raw.var["channel"] == "Red"]
        assert set(addresses) == {*red["address_a"], *red["address_b"]}


def test_changing_one_result_leaves_the_next_read_alone(folder):
    expected = (first := read(folder)).copy()
    record = provenance.info(first)
    first.var.iloc[:, first.var.columns.get_loc("pos")] = 1
    record["controls"].loc[:, "address"] = 0
    record["addresses"]["oob_red"][:] = 0
    second = read(folder)
    pd.testing.assert_frame_equal(second.var, expected.var)
    assert provenance.info(second)["controls"]["address"].all()
    assert provenance.info(second)["addresses"]["oob_red"].all()


def test_survives_h5ad(raw, tmp_path):
    raw.write_h5ad(tmp_path / "raw.h5ad")
    back = anndata.read_h5ad(tmp_path / "raw.h5ad")
    np.testing.assert_array_equal(back.X, raw.X)
    pd.testing.assert_frame_equal(back.var, raw.var, check_categorical=False)
    assert provenance.steps(back) == provenance.steps(raw)


def test_real_27k_files(data, answers):
    for name, expected in table(answers / "real" / "idat27k.csv").iterrows():
        idat = read_vectors(read_header(data / "idat27k" / name))
        assert [len(idat.addresses), idat.means.sum(), idat.beads.sum()] == list(expected)
    adata = pbm.io.read_idat(data / "idat27k")
    assert adata.shape == (3, 27578)
    assert list(adata.obs["position"]) == ["A", "B", "C"]
    assert list(adata.var.loc["cg00000292", ["chrom", "pos"]]) == ["chr16", 28878779]
    assert adata.uns["pybrainmix"]["genome_build"] == "hg38"
    # The 27K array is mostly promoter islands, which are unmethylated.
    assert np.nanmedian(adata.X) < 0.2
    assert (adata.layers["detection_p"] < 0.05).mean() > 0.95


@pytest.mark.parametrize(
    ("name", "keep", "cause"),
    [
        ("9900110022_R02C02_Red.idat", 0, "is empty"),
        ("9900110022_R02C02_Red.idat", 100, "truncated"),
        ("9900110022_R02C02_Red.idat", 20_000, "truncated"),
        ("9900110022_R03C01_Grn.idat.gz", 20_000, "truncated"),
    ],
)
def test_damaged_file_is_named(folder, name, keep, cause):
    (folder / name).write_bytes((folder / name).read_bytes()[:keep])
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read(folder)


def test_missing_files_are_named(folder):
    (folder / "9900110022_R02C02_Red.idat").unlink()
    with pytest.raises(ValueError, match=r"9900110022_R02C02_Red\.idat is missing"):
        read(folder)
    (folder / "9900110022_R02C02_Grn.idat").unlink()
    with pytest.raises(FileNotFoundError, match="9900110022_R02C02"):
        read(folder)


def test_manifest_of_another_array_is_refused(folder, data):
    with pytest.raises(ValueError, match="another array"):
        pbm.io.read_idat(folder, manifest="27K")


def test_unknown_array_is_not_guessed(folder):
    with pytest.raises(ValueError, match="4,085 addresses"):
        pbm.io.read_idat(folder)
