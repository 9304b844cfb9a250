import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact, hypergeom

import pybrainmix as pbm
from pybrainmix._manifests import load_manifest
from pybrainmix._stats.enrichment import poisson_binomial_tail, stratified_tail
from pybrainmix.io import _tracks
from tests.tl.layout import DRAWS, large_gene_sets, layout_450k, stacked

SETS = {"first": [f"G{i}" for i in range(10)], "=last": [f"G{i}" for i in range(190, 200)]}


@pytest.fixture
def toy(tmp_path):
    """Two hundred genes of two probes each. The first ten are hit in neurons, the last in glia."""
    starts = 100_000 * np.arange(1, 201)
    rows = (f"chr1\t{start}\t{start + 5000}\tG{i}\n" for i, start in enumerate(starts))
    (tmp_path / "genes.bed").write_text("".join(rows))
    one = pd.DataFrame({"chrom": "chr1", "pos": np.add.outer(starts, [100, 3000]).ravel()})
    one = one.assign(probe=[f"cg{i}" for i in one.index], p_value=0.5)
    hits = {"neuron": one.index < 20, "glia": one.index >= 380}
    sites = pd.concat(one.assign(cell_type=name, fdr=1.0 - hit) for name, hit in hits.items())
    pbm.tl.annotate(sites, tmp_path / "genes.bed")
    return sites


@pytest.fixture
def layout(data):
    return layout_450k(data)


def found(table):
    return table.query("fdr < 0.05")[["cell_type", "gene_set"]].to_numpy().tolist()


@given(st.lists(st.lists(st.floats(1e-9, 1), min_size=1, max_size=9), min_size=1), st.data())
def test_the_tail_of_unequal_chances_is_exact(groups, data):
    counts = [data.draw(st.integers(0, len(group))) for group in groups]
    expected = []
    for group, count in zip(groups, counts, strict=True):
        mass = np.ones(1)
        for chance in group:
            mass = np.convolve(mass, [1 - chance, chance])
        expected.append(mass[count:].sum())
    sizes = np.array([len(group) for group in groups])
    tail = poisson_binomial_tail(np.concatenate(groups), sizes, np.array(counts))
    np.testing.assert_allclose(tail, expected, rtol=1e-9)


@pytest.mark.parametrize("count", [0, 9, 30])
def test_the_stratified_tail_is_exact(count):
    sizes, marked, drawn = np.array([[900, 0, 12], [80, 0, 10], [40, 0, 6]])
    second = hypergeom.pmf(k := np.arange(7), 12, 10, 6)
    expected = second @ hypergeom.sf(count - k - 1, 900, 80, 40)
    assert stratified_tail(sizes, marked, drawn, count) == pytest.approx(expected, 1e-9, 0)


def test_each_cell_type_has_its_own_hits(toy):
    table = pbm.tl.enrich(toy, SETS)
    assert found(table) == [["neuron", "first"], ["glia", "=last"]]
    best = table.iloc[0]
    assert (best["n_genes"], best["n_hits"], best["genes"]) == (10, 10, ";".join(SETS["first"]))
    assert (best["expected"], best["p_value"]) == pytest.approx((0.5, 0.05**10), 1e-4, 0)


def test_the_background_is_the_probes_tested(toy):
    toy["p_value"] = toy["p_value"].where(toy["pos"].between(400_000, 5_350_000))
    (best,) = pbm.tl.enrich(toy, SETS).query("cell_type == 'neuron'").itertuples()
    assert (best.n_genes, best.expected) == pytest.approx((7, 7 * 7 / 50))


def test_hits_by_name_and_by_region(toy):
    chosen = {f"cg{i}" for i in range(0, 20, 2)}
    by_name = pbm.tl.enrich(toy.drop(columns="fdr"), SETS, selected=chosen)
    assert found(by_name) == [["neuron", "first"], ["glia", "first"]]
    regions = pd.DataFrame(
        [("glia", 1, 1_050_000, 0.01), ("neuron", 1, 1_050_000, 0.5)],
        columns=["cell_type", "start", "end", "fdr"],
    ).assign(chrom="1")
    assert found(pbm.tl.enrich(toy, SETS, regions=regions)) == [["glia", "first"]]
    assert (pbm.tl.enrich(toy, SETS, regions=regions[:0])["p_value"] == 1).all()
    with pytest.raises(ValueError, match="table of sites first"):
        pbm.tl.enrich(regions, SETS)
    with pytest.raises(ValueError, match="regions have the cell_type bulk"):
        pbm.tl.enrich(toy, SETS, regions=regions.assign(cell_type="bulk"))


def test_mistaken_input_is_named(toy, tmp_path):
    with pytest.raises(ValueError, match="every probe is a hit"):
        pbm.tl.enrich(toy[toy["fdr"] < 0.05], SETS)
    with pytest.raises(ValueError, match="None of the selected probes"):
        pbm.tl.enrich(toy, SETS, selected=["APOE"])
    with pytest.warns(UserWarning, match="left out: cgX"):
        pbm.tl.enrich(toy, SETS, selected=["cg1", "cgX"])
    with pytest.raises(ValueError, match=r"None of the genes in these sets is known \(Nope\)"):
        pbm.tl.enrich(toy, {"a": ["Nope"]})
    with pytest.raises(ValueError, match="must be a list of genes"):
        pbm.tl.enrich(toy, {"a": "G1"})
    with pytest.raises(FileNotFoundError, match="go, wikipathways"):
        pbm.tl.enrich(toy, "kegg")
    for text, message in [("a,,G1\n", "separated by tabs"), ("a\t\tG1\na\t\tG2", "two different")]:
        (tmp_path / "sets.gmt").write_text(text)
        with pytest.raises(ValueError, match=message):
            pbm.tl.enrich(toy, tmp_path / "sets.gmt")


def test_a_gmt_file_as_a_spreadsheet_saves_it(toy, tmp_path):
    lines = ["\t".join([f'"{name}"', "", *genes, genes[0], ""]) for name, genes in SETS.items()]
    text = "\ufeffMy sets\t\t\r\n\r\n" + "\r\n".join(lines).replace("G", " g")
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(text.encode()))
    table = pbm.tl.enrich(toy, tmp_path / "sets.gmt.gz")
    pd.testing.assert_frame_equal(table, pbm.tl.enrich(toy, SETS))


def test_a_gene_is_known_by_all_its_names(layout):
    names = "SEP15", "SELENOF", 9403, "ENSG00000183291.5"
    hits = layout["probe"][layout["nearest_gene"] == "SEP15"]
    table = pbm.tl.enrich(layout, {name: [name] for name in names}, selected=hits)
    assert list(table["genes"]) == ["SEP15"] * 4


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_chance_favours_no_large_genes_and_no_enhancers(layout, draw):
    rng, sets = np.random.default_rng(1), large_gene_sets(layout)
    draws = [draw(layout, 3000, rng) for _ in range(4)]
    studies = stacked(layout, draws)
    genes, enhancers = pbm.tl.enrich(studies, sets), pbm.tl.enrich_enhancers(studies)
    assert genes.query("gene_set == 'all'")["fold"].mean() == pytest.approx(1, abs=0.06)
    assert enhancers["fold"].mean() == pytest.approx(1, abs=0.06)
    assert min(genes["p_value"].min(), enhancers["p_value"].min()) > 5e-4

    hit = pd.Series(draws[0]).groupby(layout["nearest_gene"], observed=True).any()
    assert fisher_exact(pd.crosstab(hit, hit.index.isin(sets["all"]))).pvalue < 1e-10


def test_one_region_does_not_carry_a_family_of_genes(layout):
    hoxa = (layout["chrom"] == "chr7") & layout["pos"].between(27_130_000, 27_240_000)
    table = pbm.tl.enrich(layout.assign(fdr=1.0 - hoxa), "go")
    assert table["n_hits"].max() > 5
    assert (table["n_loci"].max(), (table["fdr"] < 0.05).sum()) == (1, 0)
    assert set(pbm.tl.enrich_enhancers(layout.assign(fdr=1.0 - hoxa))["n_tested"]) == {1}


def test_a_favoured_pathway_stands_out(layout):
    rng, name = np.random.default_rng(0), "B Cell Receptor Signaling Pathway (WP23)"
    every = pbm.tl.enrich(layout, "WikiPathways", selected=layout["probe"][::2])
    genes = every.set_index("gene_set")["genes"][name].split(";")[::3]
    own = layout[layout["nearest_gene"].isin(genes)].groupby("nearest_gene", observed=True)
    hits = [*own.sample(1, random_state=0)["probe"], *rng.choice(layout["probe"], 500)]
    best = pbm.tl.enrich(layout, "wikipathways", selected=hits).iloc[0]
    assert best["gene_set"] == name
    assert best["fdr"] < 1e-8


def test_agreement_with_missmethyl(layout, data):
    hits = pd.concat(pd.read_csv(f)["cpg"] for f in data.glob("published/meta_analysis*"))
    ours = pbm.tl.enrich(layout, next(data.glob("published/*.gmt")), selected=hits)
    theirs = pd.read_csv(next(data.glob("published/*missMethyl*")), index_col="pathway")["P.DE"]
    assert len(ours) == len(theirs)
    assert ours.set_index("gene_set")["p_value"].corr(theirs, method="spearman") > 0.9


def test_hits_in_one_types_enhancers_on_either_build(layout, data):
    spans = _tracks.enhancers()["microglia"].query("chrom == 'chr19'")
    assert len(_tracks.enhancers()["microglia"]) == 44_132
    sites = layout[layout["chrom"] == "chr19"]
    inside = pd.IntervalIndex.from_arrays(spans["start"], spans["end"], "both")
    hits = sites["probe"][inside.get_indexer(sites["pos"].astype(int)) >= 0].sample(
        60, random_state=0
    )
    table = pbm.tl.enrich_enhancers(sites, selected=hits)
    best = table.iloc[0]
    assert (best["enhancers"], best["n_loci"]) == ("microglia", best["n_tested"])
    assert best["fdr"] < 1e-30

    moved = sites.assign(pos=sites["pos"] + 10_000, probe=sites["probe"] + "_TC21")
    moved.attrs = {"genome_build": "hg38"}
    hits += "_TC21"
    with pytest.raises(ValueError, match=r"hg38, but the enhancers are hg19.*manifest="):
        pbm.tl.enrich_enhancers(moved, selected=hits)
    manifest = load_manifest(data / "manifests" / "450k.csv.gz")
    placed = pbm.tl.enrich_enhancers(moved, selected=hits, manifest=manifest)
    pd.testing.assert_frame_equal(placed, table)
    with pytest.raises(ValueError, match="manifest's build is hg38"):
        pbm.tl.enrich_enhancers(
            moved, selected=hits, manifest=replace(manifest, genome_build="hg38")
        )


def test_enhancers_are_judged_within_island_classes(layout):
    hits = layout["probe"][layout["island"] == "shore"].sample(4000, random_state=0)
    np.testing.assert_allclose(pbm.tl.enrich_enhancers(layout, selected=hits)["fold"], 1, atol=0.12)
