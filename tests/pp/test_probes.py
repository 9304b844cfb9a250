"""Filtering, collapsing and merging: the steps that go by probe names."""

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import pybrainmix as pbm
from pybrainmix._core import provenance

OFF = dict.fromkeys(["sex_chromosomes", "non_cpg", "cross_hybridising", "snps"], False)


def array(name, probes, values=None, *, first_pos=1, **obs):
    var = pd.DataFrame({"chrom": "chr1", "pos": first_pos + np.arange(len(probes))}, probes)
    values = np.full((2, len(probes)), 0.5) if values is None else values
    samples = pd.DataFrame(obs, [f"{name}_{i}" for i in range(len(values))])
    adata = AnnData(np.array(values, np.float32), obs=samples, var=var)
    provenance.update(adata, array=name, genome_build="hg19" if first_pos == 1 else "hg38")
    return adata


def test_each_filter_drops_its_own_probes(data):
    named = {
        "sex_chromosomes": ["cg1"],
        "non_cpg": ["ch.2.1R", "nv-GRCh38-chr1-11-11-A-C_BC11"],
        "cross_hybridising": ["cg00001510_TC21", "cg00001099", "cg00002590"],
        "snps": ["cg19453472", "cg13168129"],
    }
    # The last has a variant under the probe, but not at its CpG.
    good = ["cg00000029", "cg00000108_BC21", "cg01707559"]
    adata = array("EPIC", [probe for probes in named.values() for probe in probes] + good)
    adata.var.loc["cg1", "chrom"] = "chrY"
    for name, probes in named.items():
        kept = pbm.pp.filter_probes(adata, **{**OFF, name: True})
        assert list(adata.var_names.difference(kept.var_names, sort=False)) == probes
    kept = pbm.pp.filter_probes(adata)
    assert list(kept.var_names) == good
    assert provenance.steps(kept)[-1].arguments["removed_by"] == {
        k: len(v) for k, v in named.items()
    }


@pytest.mark.parametrize(
    "text",
    ["cg01\ncg03_TC21\n", '\ufeffMy list\r\rprobe;why\r"CG01";bad\rcg03_tc21;worse', "cg01, cg03"],
)
def test_own_list(tmp_path, text):
    adata = array("EPICv2", ["cg01_TC11", "cg01_TC12", "cg02_BC21", "cg03"])
    (tmp_path / "list.txt").write_text(text, "utf-8")
    kept = pbm.pp.filter_probes(adata, **OFF, exclude=tmp_path / "list.txt")
    assert list(kept.var_names) == ["cg02_BC21"]
    assert pbm.pp.filter_probes(adata, **OFF, exclude={"cg01_TC12"}).n_vars == 3


def test_filters_that_cannot_work_say_so():
    adata = array("450K", ["cg01"])
    with pytest.warns(UserWarning, match="names none"):
        pbm.pp.filter_probes(adata, **OFF, exclude=["BDNF"])
    with pytest.raises(ValueError, match="every probe"):
        pbm.pp.filter_probes(adata, **OFF, exclude=["cg01"])
    with pytest.raises(ValueError, match="manifest="):
        pbm.pp.filter_probes(AnnData(adata.X))


def test_replicates_collapse():
    values = [[0.1, 0.9, 0.2, 0.6], [np.nan, 0.8, np.nan, 0.5]]
    adata = array("EPICv2", ["cg01_TC11", "cg02_BC21", "cg01_TC12", "cg01_TC110"], values)
    adata.var["pos"] = pd.array([None, 2, 3, 4], "Int64")
    adata.layers["detection_p"] = np.array([[0, 0, 0.5, 0], [0, 0.25, 0, 0]], np.float32)
    adata.layers["beads"] = np.array([[5, 6, 7, 8], [5, 6, np.nan, 8]], np.float32)
    adata.obsm["snps"] = pd.DataFrame({"rs1_TC11": [0, 1.0], "rs1_TC12": [0.5, 1]}, adata.obs_names)
    sites = pbm.pp.collapse_replicates(adata)[:, ["cg01", "cg02"]]
    np.testing.assert_allclose(sites.X, [[0.3, 0.9], [0.5, 0.8]], rtol=1e-6)
    np.testing.assert_array_equal(sites.layers["detection_p"], [[0.5, 0], [0, 0.25]])
    np.testing.assert_array_equal(sites.layers["beads"], [[5, 6], [np.nan, 6]])
    assert sites.var[["pos", "replicates"]].to_numpy().tolist() == [[3, 3], [2, 1]]
    assert sites.obsm["snps"].to_dict("list") == {"rs1": [0.25, 1]}
    assert adata.var_names[0] == "cg01_TC11"


def test_real_suffixed_names_collapse_to_their_means(data):
    names = pd.read_csv(data / "downloads/MSA.ordering.tsv.gz", sep="\t")["Probe_ID"]
    names = pd.Index(names[names.str.startswith("cg")][:30_000].to_numpy())
    adata = array("MSA", names, np.random.default_rng(0).random((2, len(names))))
    expected = adata.to_df().T.groupby(names.str[:10]).mean().T.astype(np.float32)
    assert expected.shape[1] < 29_000
    pd.testing.assert_frame_equal(pbm.pp.collapse_replicates(adata).to_df(), expected)


@pytest.fixture
def three():
    old = array("450K", ["cg1", "cg2", "cg00001510", "cg3", "cg4"], [[0.1, 0.2, 0, 0, 0]], ok=True)
    old.var.loc["cg3", "chrom"] = "chrX"
    epic = array(
        "EPIC", ["cg3", "cg2", "cg00001510", "cg1"], [[0, 0.4, 0, 0.3]], first_pos=50, age=7
    )
    probes = ["cg2_TC11", "cg1_BC21", "cg2_TC12", "cg3_TC21", "cg00001510_TC21"]
    return [old, epic, array("EPICv2", probes, [[0.5, 0.5, 0.7, 0, 0]], first_pos=90)]


def test_merge_across_three_arrays(three, data, tmp_path):
    for adata, group in zip(three, ["control", "case", "case"], strict=True):
        adata.obs["group"] = pd.Categorical([group])
        adata.layers["meth"] = 1000 * adata.X
    three[0].layers["beads"] = three[0].X
    pbm.pp.merge(three).write_h5ad(tmp_path / "merged.h5ad")
    merged = anndata.read_h5ad(tmp_path / "merged.h5ad")
    np.testing.assert_allclose(merged.X, [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]], rtol=1e-6)
    np.testing.assert_allclose(merged.layers["meth"], 1000 * merged.X, rtol=1e-6)
    assert "beads" not in merged.layers
    assert merged.var["pos"].to_dict() == {"cg1": 1, "cg2": 2}
    assert provenance.info(merged)["genome_build"] == "hg19"
    assert list(merged.obs["array"]) == ["450K", "EPIC", "EPICv2"]
    assert list(merged.obs["group"].cat.categories) == ["control", "case"]
    np.testing.assert_array_equal(merged.obs["age"], [np.nan, 7, np.nan])


def test_merge_without_masks_and_its_refusals(three):
    assert list(pbm.pp.merge(*three[1:], mask=False).var["pos"]) == [50, 51, 52, 53]
    provenance.mark_normalised(three[0], "dasen")
    with pytest.warns(UserWarning, match="dasen; none recorded"):
        pbm.pp.merge(three[:2], mask=False)
    with pytest.raises(ValueError, match="more than one cohort: EPIC_0"):
        pbm.pp.merge(three[1], three[1])
    with pytest.raises(ValueError, match="share no probe"):
        pbm.pp.merge(three[1], array("27K", ["cg9"]))


def test_nested_merges_number_their_cohorts_as_one_merge_does():
    a, b, c, d = (array(name, ["cg1"]) for name in "abcd")
    first, second = pbm.pp.merge(a, b, mask=False), pbm.pp.merge(c, d, mask=False)
    for nested in ([first, second], [first, c, d], [a, pbm.pp.merge(b, second, mask=False)]):
        merged = pbm.pp.merge(nested, mask=False)
        assert "".join(merged.obs["cohort"]) == "11223344"
        assert provenance.info(merged)["array"] == "a+b+c+d"
    c.obs["cohort"] = "2"
    own = pbm.pp.merge(pbm.pp.merge(a, c, mask=False), b, d, mask=False)
    assert "".join(own.obs["cohort"]) == "11223344"


def test_merge_keeps_the_classes_of_the_cell_types(data):
    whole = pbm.io.read_rds(data / "downloads/pfcdata.rda")
    halves = [whole[:5].copy(), whole[5:].copy()]
    for adata in (whole, *halves):
        pbm.tl.deconvolve(adata)
    described = provenance.info(pbm.pp.merge(halves, mask=False))["cell_types"]
    assert len(set(described["class"])) == 2
    pd.testing.assert_frame_equal(described, provenance.info(whole)["cell_types"])
