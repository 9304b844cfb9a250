import pytest

from pybrainmix._core.manifest import illumina, load_manifest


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
