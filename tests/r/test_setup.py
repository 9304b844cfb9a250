"""Starting R, or failing to, in fresh processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DOCTOR = "from pybrainmix.cli.doctor import doctor; doctor()"
USE_R = """
import pandas as pd, pybrainmix as pbm
try:
    pbm.r.from_table(pd.DataFrame())
except OSError as error:
    print(error)
"""


def python(code, **environment):
    """Run code, which must end normally, without the variables that a running R has set."""
    inherited = {name: value for name, value in os.environ.items() if name != "R_HOME"}
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", code],
        env=inherited | {name: str(value) for name, value in environment.items()},
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_import_does_not_start_r():
    code = (
        "import sys, pybrainmix as pbm; pbm.r.apply, pbm.io, pbm.pp; print('rpy2' in sys.modules)"
    )
    assert python(code) == "False\n"


@pytest.mark.parametrize(
    ("variable", "remedy"), [("PATH", "Install R 4.1"), ("R_HOME", "Unset R_HOME")]
)
def test_no_r_and_a_wrong_r_home(tmp_path, variable, remedy):
    assert python(f"{USE_R}\n{DOCTOR}", **{variable: tmp_path}).count(remedy) == 2


@pytest.mark.r
@pytest.mark.parametrize(
    ("behaviour", "remedy"),
    [
        ("raise ImportError('undefined symbol: R_getVar')", "too new or too old for this R"),
        ("import os; os._exit(139)", "Check that `R` starts"),
    ],
)
def test_an_rpy2_that_fails_does_not_take_python_down(tmp_path, behaviour, remedy):
    (tmp_path / "rpy2").mkdir()
    (tmp_path / "rpy2" / "__init__.py").write_text(behaviour)
    assert python(f"{USE_R}\n{DOCTOR}", PYTHONPATH=tmp_path).count(remedy) == 2


@pytest.mark.r
def test_doctor_reports_packages_and_folders(r, tmp_path):
    report = python(DOCTOR, PYBRAINMIX_CACHE=tmp_path / "new", PYBRAINMIX_DATA=tmp_path / "absent")
    assert f"ok  R: {r.value('format(getRversion())')[0]}" in report
    assert ('BiocManager::install("minfi")' in report) != r.has("minfi")
    assert f"ok  Data cache: {tmp_path / 'new'} (0 files" in report
    assert "absent is not a folder" in report


@pytest.mark.r
def test_r_can_start_in_a_worker_thread():
    code = """
from concurrent.futures import ThreadPoolExecutor
import pandas as pd, pybrainmix as pbm
table = pd.DataFrame({"a": [1], "b": [2]})
first = ThreadPoolExecutor().submit(pbm.r.from_table, table).result()
print(len(first), len(pbm.r.from_table(table)))
"""
    assert python(code) == "2 2\n"


@pytest.mark.r
@pytest.mark.usefixtures("bioconductor")
def test_cells_in_a_real_kernel(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    cells = [
        "%load_ext pybrainmix",
        "import anndata, pandas as pd\n"
        "adata = anndata.AnnData(pd.DataFrame({'cg1': 0.25, 'cg2': [0.5, 1]}, ['a', 'b']))\n"
        "adata.obs['age'] = pd.array([None, 70], 'Int64')",
        "%%R -i adata -o mset -o ages\nmset <- adata['cg2', ]\nages <- data.frame(age = mset$age)",
        "%%R -o betas\nbetas <- SummarizedExperiment::assay(adata)",
        "print(type(mset).__name__, mset.X.tolist(), ages['age'].tolist(), betas['b']['cg2'])",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    assert notebook.cells[-1].outputs[0].text == "AnnData [[0.5], [1.0]] [<NA>, 70] 1.0\n"


@pytest.mark.r
def test_starting_r_leaves_the_library_path_of_child_processes_alone():
    code = """
import os, pybrainmix.r._session as session
before = os.environ.get("LD_LIBRARY_PATH")
session.rinterface()
import rpy2.robjects
print(before == os.environ.get("LD_LIBRARY_PATH"))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"
