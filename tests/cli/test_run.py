"""The commands, as a user types them."""

import shutil
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix.cli import main
from pybrainmix.workflow.folder import RUN_FILES
from pybrainmix.workflow.outputs import write_csv
from tests.support import table


@pytest.fixture(scope="module")
def study():
    return pbm.datasets.simulate(32, 6000, seed=2)


@pytest.fixture(scope="module")
def idats(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("idats")
    study.write_idat(folder)
    study.panel.write(folder / "panel.json")
    return folder


@pytest.fixture
def run(idats, tmp_path):
    def call(*options, source=idats):
        given = ["--manifest", idats / "manifest.csv", "--panel", idats / "panel.json"]
        usual = ["--variable", "diagnosis", "--resamples", 99, "--out", tmp_path / "out"]
        return main(list(map(str, ["run", source, *given, *usual, *options])))

    return call


def steps(path):
    return [step.name for step in provenance.steps(anndata.read_h5ad(path))]


def test_run_gives_what_the_functions_give(run, study, tmp_path, engine):
    assert run("--covariates", "age,sex", "--engine", engine) == 0
    adata = pbm.pp.pfilter(study.raw())
    pbm.pp.adjusted_dasen(adata)
    pbm.tl.deconvolve(adata, study.panel)
    sites = pbm.tl.differential(adata, "diagnosis", covariates=["age", "sex"])

    out = tmp_path / "out"
    assert {path.name for path in out.iterdir()} == set(RUN_FILES) - {"data.zarr", "pathways.csv"}
    assert (out / "proportions.csv").read_text().startswith('"sample","Neuron","Oligodendrocyte"')
    np.testing.assert_allclose(table(out / "proportions.csv"), adata.obsm["proportions"], atol=1e-5)
    written = pd.read_csv(out / "sites.csv.gz")
    assert list(written) == [*sites, "model", "scale", "array", "genome_build"]
    np.testing.assert_allclose(written["t"], sites["t"], atol=1e-2)
    matched, n_false = study.recovery(pd.read_csv(out / "regions.csv"))
    assert matched["fwer"].notna().all()
    assert n_false == 0
    stored = anndata.read_h5ad(out / "data.h5ad")
    assert list(stored.obs["diagnosis"].cat.categories) == ["control", "case"]


def test_qc_stops_there_and_run_goes_on_from_it(run, idats, study, tmp_path, capsys):
    sheet = study.samples.copy()
    sheet.iloc[0, sheet.columns.get_loc("sex")] = {"M": "F", "F": "M"}[sheet["sex"].iloc[0]]
    sheet["sex"] = sheet["sex"].map({"M": 1, "F": 2})
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    given = ["--manifest", idats / "manifest.csv", "--sample-sheet", tmp_path / "sheet.csv"]
    assert main(list(map(str, ["qc", idats, *given, "--out", tmp_path / "asks"]))) == 0
    assert "as in --sex-codes 1=M,2=F" in capsys.readouterr().err
    given += ["--sex-codes", "1=M,2=F"]
    assert main(list(map(str, ["qc", idats, *given, "--out", tmp_path / "qc"]))) == 0
    assert list(table(tmp_path / "qc/qc.csv")["qc_pass"]) == [False] + [True] * 31
    assert steps(tmp_path / "qc/data.h5ad") == ["read_idat", "qc"]

    assert run("--reference", "control", source=tmp_path / "qc/data.h5ad") == 0
    assert f"Removed {sheet.index[0]}: " in capsys.readouterr().err
    assert len(table(tmp_path / "out/proportions.csv")) == 31
    first = steps(shutil.copy(tmp_path / "out/data.h5ad", tmp_path))
    assert run("--force", source=tmp_path / "data.h5ad") == 0
    assert steps(tmp_path / "out/data.h5ad")[len(first) :] == [
        "deconvolve",
        "mask_probes",
        "differential",
        "bumphunt",
    ]


def test_a_table_of_betas_with_awkward_names(run, study, tmp_path):
    adata = study.betas()
    adata.obs_names = ["=1+1", "<b>x", *adata.obs_names[2:]]
    adata.to_df().T.to_csv(tmp_path / "betas.csv")
    adata.obs[["diagnosis"]].rename_axis("name").to_csv(tmp_path / "pheno.csv")
    options = "--sample-sheet", tmp_path / "pheno.csv"
    merged = "--cell-types", "Neuron,rest=Oligodendrocyte+Astrocyte"
    assert run(*options, *merged, source=tmp_path / "betas.csv") == 0
    assert list(table(tmp_path / "out/proportions.csv").index[:2]) == ["'=1+1", "<b>x"]
    assert set(pd.read_csv(tmp_path / "out/sites.csv.gz")["cell_type"]) == {"Neuron", "rest"}


def test_messages_name_options_not_arguments(run, study, tmp_path, capsys):
    adata = study.betas()
    (100 * adata.to_df().T).to_csv(tmp_path / "values.csv")
    adata.obs.to_csv(tmp_path / "pheno.csv", index=False)
    options = "--sample-sheet", tmp_path / "pheno.csv"
    assert run(*options, source=tmp_path / "values.csv") == 1
    assert "for percentages --scale percent." in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert run(*options, "--scale", "percent", source=tmp_path / "values.csv") == 0


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = pd.DataFrame(
        {"@a": ["=1", "-x", None], "b": pd.Categorical(["+1", "c", "c"], ordered=True), "c": -1.5}
    )
    write_csv(cells, tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_text().splitlines() == [
        '"\'@a","b","c"',
        '"\'=1","\'+1",-1.5',
        '"\'-x","c",-1.5',
        ',"c",-1.5',
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--covariates", "Age"], "Did you mean 'age'"),
        (["--reference", "sick"], "Choose from: case, control"),
        (["--panel", "brain-9-anova"], "Unknown panel"),
        (["--model", "M7"], "'M7' is not one of"),
        (["--donor", "who"], "Unknown sample column 'who'"),
        (["--skip-checks", "twins"], "Unknown check 'twins'"),
        (["--resamples", "0"], "--resamples"),
        (["--cell-types", "a=Neuron,b=Oligo"], "Unknown cell type 'Oligo'"),
        (["--engine", "native", "--in-memory", "--scheduler", "x"], "--in-memory"),
    ],
)
def test_faults_are_one_line_and_come_before_the_long_work(
    run, monkeypatch, capsys, options, message
):
    monkeypatch.setattr(pbm.io, "read_idat", pytest.fail)
    assert run("--quiet", *options) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: ")
    assert message in line


def test_earlier_results_are_safe(run, tmp_path, monkeypatch, capsys):
    assert run("--quiet") == 0
    assert capsys.readouterr() == ("", "")

    def contents():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    before = contents()
    assert run() == 1
    assert "--force" in capsys.readouterr().err
    assert run("--force", source=tmp_path / "out/data.h5ad") == 1
    assert "replace the input" in capsys.readouterr().err
    for error, status in ((OSError(28, "No space left on device"), 1), (KeyboardInterrupt(), 130)):

        def fail(*_, error=error):
            raise error

        monkeypatch.setattr(anndata.io, "write_elem", fail)
        assert run("--force", "--seed", 1) == status
    assert contents() == before


def test_demo_needs_no_downloads(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        "pybrainmix._core.downloads.Download.fetch", lambda file: pytest.fail(file.url)
    )
    assert main(["demo", "--out", str(tmp_path)]) == 0
    assert "Found 15 of 15 planted regions, and 0 elsewhere." in capsys.readouterr().out
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("option", "shown"), [("--help", "Examples:"), ("--version", pbm.__version__)]
)
def test_help_and_version_load_nothing_heavy(option, shown):
    command = [sys.executable, "-X", "importtime", "-m", "pybrainmix", option]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown in done.stdout
    assert "numpy" not in done.stderr
