"""The notebooks run in a real kernel, and what their text claims is so."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "vignettes"
OFFLINE = "import pybrainmix._core.downloads as _downloads; _downloads.HOST = 'offline://'"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Execute a notebook, then `checks` in its namespace, and return how many figures it showed."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)

    def execute(name, checks):
        notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
        first, last = map(nbformat.v4.new_code_cell, (OFFLINE, checks))
        notebook.cells = [first, *notebook.cells, last]
        # With no installed kernels to choose from, it takes this interpreter's own.
        manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        (work := tmp_path / "work").mkdir()
        NotebookClient(notebook, manager, timeout=600).execute(cwd=str(work), cleanup_kc=True)
        assert not list(work.iterdir()), "The notebook left files behind."
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert not [output.text for output in outputs if "Warning:" in output.get("text", "")]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    return execute


@pytest.fixture
def real_manifest(data, monkeypatch):
    monkeypatch.setenv("MANIFEST_450K", str(data / "manifests" / "450k.csv.gz"))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_valid_and_hold_no_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_from_idat_files_to_regions(run):
    checks = """
        assert list(pbm.pp.qc_summary(raw).failed) == [raw.obs_names[5]]
        assert n_found == len(planted) == 15
        assert (planted["estimate"] - planted["effect"]).abs().max() < 0.06
        assert checked["false_positive_rate"].between(0.04, 0.06).all()
    """
    assert run("01-idat-to-regions", checks) == 5


@pytest.mark.r
def test_r_and_python_in_one_notebook(run):
    checks = """
        assert engine_gap < 1e-4 and limma_gap < 1e-6
        assert 0 < older.n_obs < adata.n_obs
        assert older.obsm["proportions"].equals(adata.obsm["proportions"].loc[older.obs_names])
        assert between_slides(adjusted) < between_slides(adata)
        assert len(ranges.do_slot("ranges").do_slot("start")) == len(called) > 0
    """
    assert run("02-r-and-python", checks) == 2


@pytest.mark.r
def test_the_converted_script_gives_the_legacy_numbers(run):
    checks = """
        assert len(gaps) == 9
        assert all(gap < 1e-4 for gap in gaps.values()), gaps
        assert all(gaps[name] < 1e-6 for name in gaps if name.endswith(("betas", "effects"))), gaps
        assert legacy["filtered"].size < legacy["raw_betas"].size
    """
    assert run("03-converting-an-r-script", checks) == 1


def test_on_real_cortex_m1_fails_and_m2_holds(run, real_manifest):
    checks = """
        rmse = scores.groupby("method")["rmse"].mean()
        assert rmse["auto"] < rmse["anova"] < 0.04 and error < 0.03
        assert false_positives["bulk"] > 0.6
        assert false_positives[["neuron", "glia"]].max() < 0.08
        assert explained > 0.5
        assert max(cortex.obs["cetygo"].max(), braak.obs["cetygo"].max()) < 0.1
        assert list(pooled["n_cohorts"]) == [2, 2] and list(pooled["n"]) == [20, 20]
    """
    assert run("04-real-cortex", checks) == 7


def test_repeated_donors_need_blocks(run):
    checks = """
        blocked, ignored = scores.loc["With blocks"], scores.loc["Donors ignored"]
        assert 0.04 < blocked["false p < 0.05"] < 0.06
        assert blocked["true hits"] > 4 * blocked["false hits"]
        assert ignored["false hits"] > ignored["true hits"]
        assert list(found) == [6, 6, 0]
        assert differing.iloc[0] <= 2 and differing.iloc[1] >= 0.9 * len(planted)
    """
    assert run("05-several-brain-regions", checks) == 2


def test_sorted_nuclei_of_real_cortex(run, real_manifest):
    checks = """
        assert nuclei.n_obs == raw.n_obs - 2 and nuclei.obs["qc_sorting_pass"].all()
        assert set(caught.index) == set(pair)
        assert large.mean() > 0.1
        assert ageing["stratum"].value_counts().min() > 50
        assert checked["false_positive_rate"].between(0.03, 0.07).all()
        assert set(results.sites["cell_type"]) == {"neuron", "glia"}
    """
    assert run("06-sorted-nuclei", checks) == 4


def test_pooled_cohorts_show_the_planted_pathway(run, real_manifest):
    checks = """
        assert (counts.loc["Pooled"] > counts.drop("Pooled").max()).all()
        assert len(called) >= 3 and called["nearest_gene"].isin(genes).all()
        first = pathways.nsmallest(1, "p_value").iloc[0]
        assert first["gene_set"].startswith("Cholesterol Biosynthesis") and first["fdr"] < 0.001
    """
    assert run("07-cohorts-to-pathways", checks) == 2


@pytest.mark.r
def test_the_vignette_for_r_users_knits(tmp_path):
    code = """
        install.packages(commandArgs(TRUE)[[1]], ".", NULL, type = "source", quiet = TRUE)
        .libPaths(c(getwd(), .libPaths()))
        knitr::opts_chunk$set(error = FALSE)
        knitr::knit(commandArgs(TRUE)[[2]], "knitted.md", quiet = TRUE)
        stopifnot(
          sum(unadjusted$fdr < 0.05) > 200, identical(hits$probe, probes[planted]),
          length(called) == 1, called$cell_type == "neuron", abs(called$estimate - 0.25) < 0.05
        )
    """
    (tmp_path / "knit.R").write_text(code)
    done = subprocess.run(
        ["Rscript", "knit.R", FOLDER.with_name("r_helpers"), FOLDER / "08-for-r-users.Rmd"],
        cwd=tmp_path,
        env=os.environ | {"RETICULATE_PYTHON": sys.executable, "PYTHONPATH": str(FOLDER.parent)},
        capture_output=True,
        text=True,
    )
    if lacking := re.search(r"no package called .(knitr|reticulate)", done.stderr):
        pytest.skip(f"needs the R package {lacking[1]}")
    assert done.returncode == 0, done.stderr
    assert "#> Warning" not in (tmp_path / "knitted.md").read_text("utf-8")
