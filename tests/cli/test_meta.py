"""`pybrainmix meta`, as a user types it."""

import shutil

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix.cli import main
from pybrainmix.workflow.meta.pipeline import FILES
from pybrainmix.workflow.report import figures


@pytest.fixture(scope="module", autouse=True)
def real_png():
    """Drawing takes most of the time, so only the first test does it."""
    with pytest.MonkeyPatch.context() as patch:
        png = figures._png
        patch.setattr(figures, "_png", lambda plan: "")
        yield png


@pytest.fixture(scope="module")
def runs(real_png, tmp_path_factory):
    root, study = tmp_path_factory.mktemp("runs"), pbm.datasets.simulate(48, 4000, seed=1)
    halves = {"north": study.betas()[:24].copy(), "south": study.betas()[24:].copy()}
    options = {"panel": study.panel, "resamples": 39, "quiet": True}
    results = {
        name: pbm.run(half, "diagnosis", out=root / name, **options)
        for name, half in halves.items()
    }
    for name, model in (("north", "M1"), ("south", "M3")):
        pbm.run(halves[name], "diagnosis", out=root / model, model=model, **options)
    return root, results


@pytest.fixture
def meta(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(runs[0])
    return lambda *words: main(["meta", "--out", str(tmp_path / "out"), *map(str, words)])


def test_folders_give_what_the_functions_give(meta, runs, tmp_path, monkeypatch, real_png):
    monkeypatch.setattr(figures, "_png", real_png)
    assert meta("north/", "south", "--resamples", 99) == 0
    out, results = tmp_path / "out", runs[1]
    assert {path.name for path in out.iterdir()} == set(FILES) - {"pathways.csv"}
    sites = pbm.tl.meta_analyze({name: each.sites for name, each in results.items()})
    written = pd.read_csv(out / "sites.csv.gz")
    columns = ["estimate", "p_value", "fdr", "fdr_site", "pos"]
    np.testing.assert_allclose(written[columns], sites[columns].astype(float), rtol=1e-4)
    assert {"changed_in", "estimate_north", "p_without_south"} <= set(written)

    regions = pbm.tl.meta_regions(
        {name: each.fit for name, each in results.items()}, n_resamples=99
    )
    columns = ["start", "fwer", "estimate", "estimate_south"]
    np.testing.assert_allclose(pd.read_csv(out / "regions.csv")[columns], regions[columns], 1e-4)
    assert (regions["fwer"] <= 0.05).any()
    assert pd.read_csv(out / "cohorts.csv")["cohort"].tolist() == ["north"] * 2 + ["south"] * 2
    page = (out / "report.html").read_text()
    assert "99 resamples within each cohort" in page
    assert "lacks the figure" not in page
    assert page.count("<img") == 3
    assert "nearest_gene" not in written


def test_other_peoples_tables_join_a_folder(meta, runs, tmp_path):
    sites = pd.read_csv(runs[0] / "M3" / "sites.csv.gz", index_col="probe")
    names = {"estimate": "logFC", "t": "t", "p_value": "P.Value"}
    sites[list(names)].rename(columns=names).to_csv(tmp_path / "<b>.tsv", sep="\t", index_label="")
    assert meta("M3", tmp_path / "<b>.tsv", "--bacon") == 0
    written = pd.read_csv(tmp_path / "out" / "sites.csv.gz", index_col="probe")
    np.testing.assert_allclose(written["se_<b>"], written["se_M3"], rtol=0.02)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "The model of &lt;b&gt; is not stated" in page
    assert "Regions were found from the site tables" in page


def test_tables_without_positions_give_sites_alone(meta, tmp_path, capsys):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("CpG,Effect,StdErr\ncg1,0.25,0.125\ncg2,-0.5,0.25\n")
    assert meta(tmp_path / "a.csv", tmp_path / "b.csv", "--names", "x,y") == 0
    assert pd.read_csv(tmp_path / "out" / "sites.csv.gz")["estimate_y"].tolist() == [0.25, -0.5]
    assert not (tmp_path / "out" / "regions.csv").exists()
    assert "Pass --manifest" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["M1", "M3"], "M1 in M1; M3 in M3"),
        (["north"], "two cohorts or more"),
        (["north", "north/sites.csv.gz"], "given twice"),
        (["north", "west"], "west does not exist"),
        (["north", "."], "no results folder"),
        (["north", "south", "--names", "a"], "--names must give each of the 2"),
        (["north", "south", "--out", "M1", "--force"], "holds the results of one cohort"),
    ],
)
def test_refusals(meta, words, message, tmp_path, capsys):
    assert meta(*words) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_table_says_its_model_without_its_folder(meta, runs, tmp_path, capsys):
    shutil.copy(runs[0] / "M1" / "sites.csv.gz", tmp_path / "mailed.csv.gz")
    assert meta("M3", tmp_path / "mailed.csv.gz") == 1
    assert "M3 in M3; M1 in mailed" in capsys.readouterr().err


def test_sorted_nuclei_share_one_fwer(meta, tmp_path):
    study = pbm.datasets.simulate(2, 1000, n_cell_types=2, seed=1)
    nuclei = study.sorted(16).betas()
    nuclei.obs["group"] = np.where(
        nuclei.obs.groupby("cell_type", observed=True).cumcount() % 2, "case", "control"
    )
    near = np.flatnonzero(nuclei.var["chrom"] == "chr1")[:20]
    nuclei.X[
        np.ix_((nuclei.obs["group"] == "case") & (nuclei.obs["cell_type"] == "Neuron"), near)
    ] *= 0.7
    half = nuclei.obs.groupby("cell_type", observed=True).cumcount().to_numpy() < 8
    for name, rows in (("a", half), ("b", ~half)):
        pbm.run(nuclei[rows].copy(), "group", sorted="cell_type", out=tmp_path / name, quiet=True)
    assert meta(tmp_path / "a", tmp_path / "b", "--resamples", 199) == 0
    top = pd.read_csv(tmp_path / "out" / "regions.csv").iloc[0]
    assert top[["cell_type", "direction", "fwer"]].tolist() == ["Neuron", "'--", 2 / 200]
