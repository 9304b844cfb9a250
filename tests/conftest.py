"""Shared fixtures. The public data lies in ../shared, or in PYBRAINMIX_SHARED."""

import functools
import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

import pybrainmix as pbm
from pybrainmix._core.compute.threads import one_blas_thread
from tests.support import SHARED

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@functools.cache
def _lacking_for_r():
    if not (shutil.which("Rscript") and importlib.util.find_spec("rpy2")):
        return "R and rpy2"
    code = "cat(setdiff(c('limma', 'SummarizedExperiment'), .packages(TRUE)))"
    return subprocess.run(["Rscript", "-e", code], capture_output=True, text=True).stdout


def pytest_runtest_setup(item):
    if (item.get_closest_marker("r") or item.get_closest_marker("peers")) and _lacking_for_r():
        pytest.skip(f"needs {_lacking_for_r()}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Under PYBRAINMIX_REQUIRE_R, an R test may not be skipped for want of R or its packages."""
    report = yield
    required = os.environ.get("PYBRAINMIX_REQUIRE_R") and item.get_closest_marker("r")
    if report.skipped and required and not item.get_closest_marker("peers"):
        reason = report.longrepr[2]
        if "needs the shared" not in reason:
            report.outcome, report.longrepr = "failed", f"An R test was skipped. {reason}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _offline(tmp_path_factory):
    """Keep every test away from the network and from the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYBRAINMIX_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYBRAINMIX_DATA", str(SHARED / "data" / "downloads"))
        patch.setattr("pybrainmix._core.downloads.HOST", "offline://")
        with one_blas_thread():
            yield


def _shared(name) -> Path:
    if not (SHARED / name).is_dir():
        pytest.skip(f"needs the shared folder {SHARED / name}")
    return SHARED / name


@pytest.fixture(scope="session")
def golden():
    """The folder of simulated inputs and R's answers to them."""
    return Path(__file__).with_name("golden")


@pytest.fixture(scope="session")
def answers():
    """The folder of R's answers on the public data."""
    return _shared("golden")


@pytest.fixture(scope="session")
def data():
    """The folder of public data."""
    return _shared("data")


@pytest.fixture(params=["native", pytest.param("r", marks=pytest.mark.r)])
def engine(request):
    return request.param


@pytest.fixture
def raw(golden):
    """The eight samples of golden/idat, freshly read."""
    folder = golden / "idat" / "raw"
    return pbm.io.read_idat(folder, manifest=folder / "manifest.csv.gz")
