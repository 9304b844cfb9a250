"""Genes and pathways in the results of `run`, and `pybrainmix enrich`."""

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix._core.downloads import Download
from pybrainmix.cli import main
from pybrainmix.io import _tracks
from pybrainmix.io._gene_sets import load_gene_sets
from pybrainmix.workflow import biology
from tests.workflow.browser import in_browser
from tests.workflow.reports import Report, without_figures

PATHWAY = "cholesterol biosynthetic process (GO:0006695)"
ODD_GENES = ["=SUM(1)", "</text><img src=x>"]
ODD_SETS = ["=1+1", '<img src=x>脳, "a" b']


@pytest.fixture(scope="module")
def placed(data):
    """A cohort with a probe at the start of each of 4,000 real genes, and one pathway's changed."""
    study = pbm.datasets.simulate(48, 4000, regions={}, seed=2)
    adata = study.betas()
    pbm.tl.deconvolve(adata, study.panel)
    genes = _tracks.genes("hg19").query("preferred and strand > 0").drop_duplicates("name")
    genes = genes.assign(chosen=genes["name"].isin(load_gene_sets("go", "utf-8")[PATHWAY]))
    genes = genes.sample(frac=1, random_state=0).nlargest(adata.n_vars, "chosen")
    adata = adata[:, np.argsort(abs(adata.X.mean(axis=0) - 0.5))].copy()
    cases = (adata.obs["diagnosis"] == "case").to_numpy()
    shift = 0.3 * cases * adata.obsm["proportions"].iloc[:, 0].to_numpy()
    adata.X[:, genes["chosen"].to_numpy()] += shift[:, None]
    names = [f"cg{6007 * i:08d}" for i in range(adata.n_vars)]
    adata.var = pd.DataFrame({"chrom": genes["chrom"].array, "pos": genes["start"].array}, names)
    adata.uns["pybrainmix"]["array"] = "450K"
    return adata, list(genes["name"][genes["chosen"]])


@pytest.fixture(scope="module")
def annotated(placed, tmp_path_factory):
    with without_figures():
        folder = tmp_path_factory.mktemp("annotated")
        return Report(folder, placed[0], "diagnosis", resamples=30, keep_masked_probes=True)


@pytest.fixture
def enrich(annotated, tmp_path):
    def command(*words, results=annotated.folder):
        return main(["enrich", str(results), "--out", str(tmp_path / "out"), *map(str, words)])

    return command


def test_run_names_the_genes_and_finds_the_planted_pathway(annotated, placed):
    results = annotated.results
    for name, table in (("sites.csv.gz", results.sites), ("regions.csv", results.regions)):
        expected = table.filter(["chrom", "pos", "start", "end"]).copy()
        pbm.tl.annotate(expected, genome_build="hg19")
        written = pd.read_csv(annotated.folder / name)
        for column in ("nearest_gene", "gene_distance", "gene_feature", "island"):
            assert list(written[column]) == list(expected[column])

    pathways = pd.read_csv(annotated.folder / "pathways.csv")
    best = pathways.groupby("cell_type", observed=True).first()
    assert list(best.loc[["neuron", biology.ANY_TYPE], "gene_set"]) == [PATHWAY] * 2
    direct = pbm.tl.enrich(results.sites).query("cell_type == 'neuron'")
    np.testing.assert_allclose(
        pathways.query("cell_type == 'neuron'")["p_value"], direct["p_value"]
    )
    assert PATHWAY in annotated.finding("pathways")
    assert PATHWAY in annotated.text("top-pathways", "</table>")
    assert sum(gene in annotated.finding("genes") for gene in placed[1]) >= 4
    assert all(word in annotated.methods for word in ("Ensembl gene", "Gene Ontology"))


@pytest.mark.parametrize("lacking", ["grch37.rda", "enrichr.GO_Biological_Process_2021.gmt"])
def test_run_finishes_without_a_file_and_names_it(
    placed, data, run, monkeypatch, tmp_path, lacking
):
    for path in (data / "downloads").iterdir():
        if path.name != lacking:
            (tmp_path / path.name).symlink_to(path)
    monkeypatch.setenv("PYBRAINMIX_DATA", str(tmp_path))
    monkeypatch.setenv("PYBRAINMIX_CACHE", str(tmp_path / "cache"))
    report = run(placed[0], keep_masked_probes=True)
    assert ("nearest_gene" in report.results.sites) == lacking.endswith(".gmt")
    assert report.results.pathways is None
    assert lacking in report.finding("genes" if lacking.endswith(".rda") else "pathways")
    assert "PYBRAINMIX_DATA" in report.finding("warnings")
    assert "Gene Ontology" not in report.methods


def test_an_unknown_build_is_not_guessed_and_enrich_can_be_told(annotated, run, enrich, capsys):
    adata = annotated.results.adata.copy()
    adata.uns["pybrainmix"]["genome_build"] = provenance.UNKNOWN
    report = run(adata, keep_masked_probes=True)
    assert "nearest_gene" not in report.results.sites
    assert "genome build is unknown" in report.finding("genes")
    assert "Ensembl" not in report.methods
    assert enrich(results=report.folder) == 1
    assert "--genome-build hg19" in capsys.readouterr().err
    assert enrich("--genome-build", "GRCh37", results=report.folder) == 0


def test_invented_probes_ask_for_no_file_and_get_no_genes(
    study, draw, monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr(Download, "fetch", lambda file: pytest.fail(f"Asked for {file.name}."))
    report = draw(study.betas(), panel=study.panel)
    assert "nearest_gene" not in report.results.sites
    assert "may be invented" in report.finding("genes")
    assert main(["enrich", str(report.folder), "--out", str(tmp_path)]) == 1
    assert "may be invented" in capsys.readouterr().err


def test_enrich_gives_what_run_gave_and_keeps_names_as_text(annotated, placed, enrich, tmp_path):
    lines = ["\t".join([name, "", *placed[1]]) for name in ODD_SETS]
    (gmt := tmp_path / "a,b.gmt").write_text("\n".join(lines), "utf-8")
    assert enrich("--gene-sets", "GO,wikipathways", "--gene-sets", gmt) == 0
    table = pd.read_csv(tmp_path / "out" / "pathways.csv")
    assert list(table["collection"].unique()) == ["go", "wikipathways", "a,b.gmt"]
    np.testing.assert_allclose(
        table.query("collection == 'go'")["p_value"], annotated.results.pathways["p_value"]
    )
    assert {"'=1+1", ODD_SETS[1]} <= set(table["gene_set"])
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "&lt;img src=x&gt;脳" in page
    assert "<img" not in page
    assert pd.read_csv(tmp_path / "out" / "enhancers.csv")["enhancers"].nunique() == 4

    assert enrich() == 1
    assert enrich("--hits", "regions", "--force") == 0
    assert pd.read_csv(tmp_path / "out" / "pathways.csv")["gene_set"].iloc[0].startswith("chol")
    assert enrich("--fdr", 1e-200, "--force") == 0
    assert pd.read_csv(tmp_path / "out" / "pathways.csv").empty
    assert not (tmp_path / "out" / "enhancers.csv").exists()


def test_sorted_pooled_and_empty_results_with_odd_names_in_a_browser(placed, tmp_path, monkeypatch):
    def odd_genes(build, genes=_tracks.genes):
        table = genes(build)
        return table.assign(
            name=table["name"].replace(dict(zip(placed[1], ODD_GENES, strict=False)))
        )

    monkeypatch.setattr(_tracks, "genes", odd_genes)
    adata = placed[0].copy()
    adata.obs_names = [f"<i>{i}</i>" for i in range(adata.n_obs)]
    adata.obs["<b>dx"] = adata.obs["diagnosis"].map({"case": "</svg><b>x", "control": "=$a{$"})
    adata.obs["type"] = np.repeat(["<b>NeuN+", "NA"], 24)
    adata.obs["noise"] = np.random.default_rng(0).normal(size=48)
    options = {"resamples": 20, "keep_masked_probes": True}
    with without_figures():
        apart = {"sorted": "type", "skip_checks": "sorting", **options}
        reports = [
            Report(tmp_path / "sorted", adata, "<b>dx", **apart),
            Report(tmp_path / "empty", adata, "noise", **options),
            Report(tmp_path / "north", adata[:24].copy(), "<b>dx", **options),
            Report(tmp_path / "south", adata[24:].copy(), "<b>dx", **options),
        ]
        cohorts = [str(each.folder) for each in reports[2:]]
        pooled = ["--names", "<b>n,=s", "--resamples", "20", "--out", str(tmp_path / "pooled")]
        assert main(["meta", *cohorts, *pooled]) == 0
    assert main(["enrich", str(tmp_path / "pooled"), "--out", str(tmp_path / "sets")]) == 0
    written = pd.read_csv(tmp_path / "pooled" / "sites.csv.gz")["nearest_gene"]
    assert {"'=SUM(1)", ODD_GENES[1]} <= set(written)

    folders = [reports[0].folder, tmp_path / "pooled", reports[1].folder, tmp_path / "sets"]
    pages = in_browser([folder / "report.html" for folder in folders], tmp_path)
    for page in pages[:4]:
        assert all(name in page["text"] for name in ODD_GENES)
        assert page["followed"] >= 20
    assert "in <b>NeuN+ and" in pages[0]["text"]
    assert "None of 4,000 sites shows a change" in pages[4]["text"]
    assert "as there are no significant sites" in pages[4]["text"]


def test_enrich_refuses_what_is_no_folder_of_results(annotated, enrich, tmp_path, capsys):
    assert enrich(results=tmp_path) == 1
    assert "Found no sites.csv.gz" in capsys.readouterr().err
    (tmp_path / "sites.csv.gz").write_bytes((annotated.folder / "sites.csv.gz").read_bytes()[:9000])
    assert enrich(results=tmp_path) == 1
    assert "is damaged" in capsys.readouterr().err
    assert main(["enrich", str(annotated.folder), "--out", str(annotated.folder), "--force"]) == 1
    assert (annotated.folder / "report.html").read_text("utf-8") == annotated.html
