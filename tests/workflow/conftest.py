import pytest

import pybrainmix as pbm
from tests.workflow.reports import Report, without_figures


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
def _no_figures():
    with without_figures():
        yield


@pytest.fixture
def run(draw, _no_figures):
    return draw
