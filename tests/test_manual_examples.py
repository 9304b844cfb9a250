"""The manual's examples run as they are printed."""

import gzip
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import pybrainmix as pbm
from pybrainmix.cli import main
from pybrainmix.cli.app import app

DOCS = Path(__file__).parents[1] / "docs"
PAGES = sorted(DOCS.glob("*.md"))


def text_of(page):
    return (DOCS / f"{page}.md").read_text("utf-8")


def python_in(page):
    return re.findall(r"```python\n(.*?)```", text_of(page), re.DOTALL)


def commands_in(page):
    lines = re.findall(r"^(?:\$ )?pybrainmix (\w+ .*--.*)", text_of(page), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", [page.stem for page in PAGES])
def test_the_functions_and_flags_that_a_page_names_exist(page):
    for space, name in re.findall(r"(?:pbm\.|`)(io|pp|tl|pl|datasets)\.(\w+)", text_of(page)):
        assert name.startswith("_") or name in getattr(pbm, space).__all__
    for name, *words in commands_in(page):
        flags = {flag for each in get_command(app).commands[name].params for flag in each.opts}
        assert {word for word in words if word.startswith("--")} <= flags


def test_a_first_analysis(data, tmp_path, monkeypatch):
    """It runs on chromosome 19 and the panel's markers, whose manifest stands for the download."""
    monkeypatch.chdir(tmp_path)
    markers = set(pbm.panels.load("brain-1-anova").means.index)
    with gzip.open(data / "manifests" / "450k.csv.gz", "rt") as lines:
        kept = [x for x in lines if x[:2] not in ("cg", "ch") or ",19," in x or x[:10] in markers]
    Path("part.csv").write_text("".join(kept))
    study = pbm.datasets.simulate(36, manifest="part.csv", panel="brain-1-anova")
    study.write_idat("idats")

    commands = commands_in("first-analysis")[1:]  # after the demo
    assert [words[0] for words in commands] == ["qc", "run", "enrich"]
    for words in commands:
        assert main([*words, "--manifest", "part.csv"]) == 0
    scope = {}
    for code in python_in("first-analysis"):
        exec(code.replace("force=True", "force=True, manifest='part.csv'"), scope)

    planted = study.regions.copy()
    pbm.tl.annotate(planted, genome_build="hg19")
    assert pd.read_csv("genes.csv")["nearest_gene"].isin(planted["nearest_gene"]).sum() >= 15


@pytest.fixture
def adata():
    """Forty donors with two tissues each."""
    study = pbm.datasets.simulate(80, 2000)
    adata = study.betas()
    pbm.tl.deconvolve(adata, study.panel)
    for column in ("donor", "age", "sex"):
        adata.obs[column] = np.tile(adata.obs[column][:40], 2)
    rng = np.random.default_rng(0)
    adata.obs["tissue"] = np.repeat(["frontal", "temporal"], 40)
    adata.obs["braak"] = np.tile(rng.integers(0, 7, 40), 2)
    adata.obs["slide"] = np.tile(np.arange(40) // 10, 2).astype(str)
    return adata


def test_each_design(adata):
    nuclei = pbm.datasets.simulate(12, 2000, n_cell_types=2).sorted(20).raw()
    nuclei.obs["diagnosis"] = np.tile(["control", "control", "case", "case"], 10)
    cohorts = {name: adata[rows].copy() for name, rows in [("a", slice(20)), ("b", slice(20, 40))]}
    scope = {"pbm": pbm, "adata": adata, "nuclei": nuclei, "cohorts": cohorts}
    for code in [*python_in("which-model"), *python_in("sample-size")]:
        exec(code, scope)
    assert list(scope["apart"].strata) == ["frontal", "temporal"]
    assert scope["sites"]["n_cohorts"].eq(2).all()


def test_every_column_of_the_results_is_explained(adata):
    fit = pbm.tl.fit(adata, "braak", reference=0, model="M1", by="tissue")
    specific = pbm.tl.fit(adata, "diagnosis", block="donor")
    tables = fit.sites(), specific.sites(), specific.regions(), specific.calibrate(n_resamples=2)
    explained = re.findall(r"`(\w+)`", "".join(re.findall(r"\n\|[^|]*", text_of("results"))))
    assert {column for table in tables for column in table} <= set(explained)
