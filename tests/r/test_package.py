"""r_helpers as an R package, and as a part of the wheel."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.r

ROOT = Path(__file__).parents[2]


def run(*command, cwd, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_r_cmd_check(r, tmp_path):
    """This runs the examples and the testthat tests too, on this Python."""
    r.require("reticulate", "testthat")
    run("R", "CMD", "build", ROOT / "r_helpers", cwd=tmp_path)
    # An empty local repository keeps the check from asking CRAN about the dependencies.
    (tmp_path / "src" / "contrib").mkdir(parents=True)
    (tmp_path / "src" / "contrib" / "PACKAGES").touch()
    (tmp_path / "profile").write_text(f"options(repos = c(CRAN = '{tmp_path.as_uri()}'))\n")
    report = run(
        *("R", "CMD", "check", "--no-manual", next(tmp_path.glob("*.tar.gz"))),
        cwd=tmp_path,
        R_PROFILE_USER=str(tmp_path / "profile"),
        _R_CHECK_FORCE_SUGGESTS_="false",
        RETICULATE_PYTHON=sys.executable,
        PYTHONPATH=str(ROOT),
    )
    assert "[ FAIL 0 | WARN 0 " in next(tmp_path.glob("*.Rcheck/tests/testthat.Rout")).read_text()
    remarks = re.findall(r"\* checking (.*) \.\.\. (?:NOTE|WARNING|ERROR)\n(.*)", report)
    assert [remark for remark in remarks if "suggested but not avail" not in remark[1]] == [], (
        report
    )


def test_lintr(r):
    r.require("lintr")
    # Loaded from source, so that lintr knows the functions of the package's other files.
    code = """
        for (file in dir("R", full.names = TRUE)) source(file)
        for (x in lintr::lint_package()) cat(x$filename, x$line_number, x$message, "\\n")
    """
    assert run("Rscript", "-e", code, cwd=ROOT / "r_helpers") == ""


def test_the_wheel_carries_working_helpers(r, tmp_path):
    pytest.importorskip("hatchling")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    requirements = next(tmp_path.glob("*.dist-info/METADATA")).read_text("utf-8")
    assert ("rpy2-rinterface<3.6.6" in requirements) == r.holds("getRversion() < '4.5'")
    code = """
import anndata, pandas as pd, pybrainmix as pbm
print(pbm.__file__, pbm.r.apply(anndata.AnnData(pd.DataFrame({"cg1": 0.5}, ["a"])), "sum"))
"""
    answer = run(sys.executable, "-c", code, cwd=tmp_path)
    assert answer == f"{tmp_path / 'pybrainmix' / '__init__.py'} [0.5]\n"
