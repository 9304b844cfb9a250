import pytest

from pybrainmix._core.manifest import illumina
from pybrainmix._manifests import load_manifest


def test_whole_450k_manifest(data):
    manifest = load_manifest(data / "manifests" / "450k.csv.gz")
    assert (manifest.array, manifest.genome_build) == ("450K", "hg19")
    assert (len(manifest.probes), len(manifest.controls)) == (485_577, 850)
    probe = manifest.probes.loc["cg00000029"]
    assert list(probe[["chrom", "pos", "design", "island"]]) == ["chr16", 53468112, "II", "N_Shore"]
    assert manifest.probes["pos"].isna().sum() == 65


def test_cached_manifest_is_the_parsed_one(data, monkeypatch):
    path = data / "manifests" / "450k_manifest_excerpt.csv"
    parsed = load_manifest(path)
    illumina._read.cache_clear()
    monkeypatch.setattr(illumina, "_parse", pytest.fail)
    cached = load_manifest(path)
    assert cached.probes.equals(parsed.probes)
    assert cached.controls.equals(parsed.controls)
    assert (len(cached.probes), len(cached.controls)) == (18, 24)


def test_other_files_are_refused(data):
    with pytest.raises(ValueError, match="not an Illumina manifest"):
        load_manifest(data / "sheets" / "SampleSheet.csv")
    with pytest.raises(FileNotFoundError, match="EPICv2"):
        load_manifest("850K")


SMALL = """IlmnID,AddressA_ID,AddressB_ID,Color_Channel,CHR,MAPINFO
cg01_TC11,11,12,Grn,X,1500
cg02_BC21,13,,,chr0,0
[Controls]
14,NEGATIVE,Red,Negative 1
"""


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        "\ufeff" + SMALL.replace("\n", "\r\n  \r\n"),
        SMALL.replace(",", ";").replace("Grn", "GRN"),
        SMALL.replace(",", ", ").replace("AddressA_ID", "Address A ID"),
        "".join(f"0,{row}\n" if i < 3 else f"{row}\n" for i, row in enumerate(SMALL.splitlines())),
    ],
)
def test_manifest_as_people_save_it(tmp_path, text):
    (tmp_path / "manifest.csv").write_bytes(text.encode())
    manifest = load_manifest(tmp_path / "manifest.csv")
    assert list(manifest.probes.loc["cg01_TC11"]) == ["chrX", 1500, "I", "Grn", 11, 12]
    assert manifest.probes.loc["cg02_BC21", ["chrom", "pos"]].isna().all()
    assert manifest.controls.to_numpy().tolist() == [[14, "NEGATIVE", "Negative 1"]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",12,", ",,", "no address B"),
        ("1500", "inf", "whole numbers"),
        ("cg02_BC21", "cg01_TC11", "twice"),
        ("14,NEGATIVE,Red,Negative 1", "Negative 1,Red,NEGATIVE,14", "address, type, colour"),
        ("14,NEGATIVE,Red,Negative 1", "0,14,NEGATIVE,Red,Negative 1", "address, type, colour"),
    ],
)
def test_damaged_manifest_is_refused(tmp_path, old, new, cause):
    (tmp_path / "manifest.csv").write_text(SMALL.replace(old, new))
    with pytest.raises(ValueError, match=f"manifest.csv.*{cause}"):
        load_manifest(tmp_path / "manifest.csv")
