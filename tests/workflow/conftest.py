from collections import defaultdict

import pytest

import pybrainmix as pbm
from pybrainmix.workflow.report import figures
from tests.workflow.reports import Report


@pytest.fixture(scope="module")
def study():
    return pbm.datasets.simulate(48, 4000, seed=4)


@pytest.fixture
def draw(tmp_path_factory):
    """Run the pipeline on an AnnData, and return its report and results."""

    def report(adata, variable="diagnosis", **options):
        return Report(tmp_path_factory.mktemp("run"), adata, variable, resamples=30, **options)

    return report


@pytest.fixture
def _no_figures(monkeypatch):
    """Figures take most of a small run's time."""
    monkeypatch.setattr(figures, "all_figures", lambda *_: defaultdict(list))


@pytest.fixture
def run(draw, _no_figures):
    return draw
