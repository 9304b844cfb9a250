"""What is particular to each array: its masks, its renamed probes and its manifest."""

import hashlib
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import pybrainmix as pbm
from pybrainmix._core import probes, provenance
from pybrainmix._core.downloads import Download
from pybrainmix._core.manifest import ARRAYS
from pybrainmix._manifests import load_manifest
from pybrainmix._robjects.files import read_objects
from pybrainmix.pp import _masks
from tests.pp.test_probes import OFF, array

MANIFEST = """Illumina, Inc.
[Assay]
IlmnID,AddressA_ID,AddressB_ID,Color_Channel,CHR,MAPINFO,Methyl450_Loci,Methyl27_Loci,EPICv1_Loci
cg11_TC21,1,,,chr1,10,cg01,,
cg11_TC22,2,,,chr1,10,cg01,,
cg02_BC21,3,,,chr1,20,cg02,,cg92;cg02
cg13_BC21,4,,,chr1,30,cg93,,cg03
cg14_BC21,5,,,chr1,40,,,cg02
cg05_BC21,6,,,chr1,50,,,
cg06_BC21,7,,,chr0,0,,,
"""


@pytest.fixture
def zipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "files.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("v2/Flagged.csv", "IlmnID\ncg11_TC21\n")
        archive.writestr("v2/manifest.bpm", b"BPM" * 1000)
        archive.writestr("v2/manifest.csv", MANIFEST)
    return tmp_path / "files.ZIP"


@pytest.fixture
def v2(zipped):
    var = load_manifest(zipped).probes.copy()
    values = np.array([[0.1, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]], np.float32)
    return AnnData(values, pd.DataFrame(index=["new"]), var)


def test_damaged_archive_is_refused(zipped):
    zipped.write_bytes(zipped.read_bytes()[:-40])
    with pytest.raises(ValueError, match=r"files.ZIP is a damaged or truncated zip"):
        load_manifest(zipped)


@pytest.mark.parametrize("collapsed", [False, True])
def test_merge_matches_renamed_probes(v2, collapsed):
    old = array("450K", ["cg03", "cg02", "cg01", "cg92"], [[0, 0, 0, 0]])
    new = pbm.pp.collapse_replicates(v2) if collapsed else v2
    merged = pbm.pp.merge(old, new, mask=False)
    expected = {"cg03": 0.5, "cg02": 0.4, "cg01": 0.2}
    assert merged.to_df().loc["new"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(("first", "third"), [("cg01", "cg03"), ("cg11", "cg13")])
def test_panels_find_a_renamed_probe_under_either_name(v2, first, third):
    one = pd.Series([0.2, 0.4, 0.5, 0.6, 0.7], [first, "cg02", third, "cg14", "cg05"])
    pbm.tl.deconvolve(v2, pbm.panels.Panel(pd.DataFrame({"a": one, "b": 1 - one})))
    assert v2.obs["markers_missing"].item() == 0
    np.testing.assert_allclose(v2.obsm["proportions"], [[1, 0]], atol=1e-6)


def test_probes_that_map_nowhere_go_with_the_cross_hybridising(v2, data):
    assert "cg06_BC21" in pbm.pp.filter_probes(v2, **OFF).var_names
    assert list(v2.var_names.difference(pbm.pp.filter_probes(v2).var_names)) == ["cg06_BC21"]


def test_mapping_quality_is_used(data):
    var = load_manifest("27K").probes.copy()
    quality = pd.read_csv(data / "downloads/HM27.hg38.coord.tsv.gz", sep="\t")["mapQ"]
    poor = pd.read_csv(data / "downloads/HM27.ordering.tsv.gz", sep="\t")["Probe_ID"][quality < 40]
    kept = pbm.pp.filter_probes(AnnData(np.zeros((1, len(var)), np.float32), var=var)).var_names
    assert len(poor.loc[~poor.isin(_masks.listed(_masks.CROSS_HYBRIDISING))]) > 100
    assert not kept.isin(poor).any()
    assert len(kept) > 0.8 * len(var)


def test_epicv2_is_masked_probe_by_probe(data):
    table = read_objects(data / "downloads/EPICv2_Mask.rda")["Mask"]
    older = _masks.listed(_masks.CROSS_HYBRIDISING + _masks.SNP_AFFECTED)
    table = table[~probes.base_names(table.index).isin(older)]
    bad = table.index[table["MASK_general"].astype(bool)]
    twin = bad[0][:-1] + "9"
    kept = pbm.pp.filter_probes(array("unknown", [*table.index, twin]), non_cpg=False)
    assert set(kept.var_names) == {*table.index.difference(bad), twin}
    assert provenance.steps(kept)[-1].arguments["masks"] == ["ChAMP's general mask for EPICv2"]


@pytest.fixture
def published_450k(data, tmp_path, monkeypatch):
    """Stand in for 450K's ordering file, which holds the manifest's names and controls, sorted."""
    names = load_manifest(data / "manifests/450k.csv.gz").probes.index
    order = pd.DataFrame({"Probe_ID": sorted([*names, *(f"ctl_{i}" for i in range(850))])})
    order.to_csv(path := tmp_path / "HM450.ordering.tsv", index=False)
    ordering = Download("", path.name, hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setitem(ARRAYS, "450K", replace(ARRAYS["450K"], ordering=ordering))
    for file in (data / "downloads").iterdir():
        (tmp_path / file.name).symlink_to(file)
    monkeypatch.setenv("PYBRAINMIX_DATA", str(tmp_path))
    place = pd.read_csv(data / "downloads/HM450.hg38.coord.tsv.gz", sep="\t")
    return place.set_axis(order["Probe_ID"].to_numpy())


def test_450k_has_its_own_masks(published_450k):
    masks = _masks.read_bit_masks(*_masks._BIT_MASKS["450K"]).set_axis(published_450k.index)
    assert masks["M_general"].sum() == 29_504
    masks = masks.iloc[:20_000]
    adata = array("450K", masks.index)
    for reason, mask in (("snps", "M_SNPcommon_5pt"), ("cross_hybridising", "M_nonuniq")):
        kept = pbm.pp.filter_probes(adata, **{**OFF, reason: True}).var_names
        assert not masks.loc[kept, mask].any()
        assert masks.loc[kept, "M_general"].any()
    assert not masks.loc[pbm.pp.filter_probes(adata).var_names, "M_general"].any()


def test_positions_tell_which_real_probes_were_renamed(published_450k, data):
    """The screening array renamed sites as EPICv2 did. The pair is Illumina's, for EPICv2."""
    place = pd.read_csv(data / "downloads/MSA.hg38.coord.tsv.gz", sep="\t")
    place.index = pd.read_csv(data / "downloads/MSA.ordering.tsv.gz", sep="\t")["Probe_ID"]
    columns = ["probe", "chrom", "pos", "strand", "mapping_quality"]
    new, old = (t.reset_index().set_axis(columns, axis=1) for t in (place, published_450k))
    pairs = probes.renamed_sites(new, [old]).set_index("name")["older_name"]
    assert pairs["cg11707779"] == "cg14361627"
    assert not pairs.isin(probes.base_names(place.index)).any()
    assert not pairs.index.isin(old["probe"]).any()


def test_contigs_of_the_sex_chromosomes_count_as_theirs():
    var = pd.DataFrame({"chrom": ["chrX_KI270881v1_alt", "Y", "chr1", "chrUn_X", None]})
    assert probes.on_chromosomes(var, "X", "Y").tolist() == [True, True, False, False, False]


def test_simulated_epicv2_takes_a_panel_by_base_name():
    old = pbm.datasets.simulate(2, 400)
    manifest = replace(old.manifest, probes=old.manifest.probes.add_suffix("_TC21", axis=0))
    new = pbm.datasets.simulate(2, manifest=manifest, panel=old.panel, regions={}, seed=1)
    markers = new.profiles.loc[old.panel.means.index + "_TC21"]
    np.testing.assert_allclose(markers, old.panel.means, atol=1e-6)
