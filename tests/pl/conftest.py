import pytest
from matplotlib.figure import Figure

import pybrainmix as pbm


@pytest.fixture
def ax():
    """Axes that must still be drawable, without a warning, when the test is over."""
    figure = Figure((7, 5), layout="constrained")
    yield figure.add_subplot()
    figure.draw_without_rendering()


@pytest.fixture(scope="session")
def study():
    return pbm.datasets.simulate(36, 4000, neurons=(0.55, 0.35))


@pytest.fixture(scope="session")
def _cohort(study):
    adata = study.betas()
    adata.obs["stage"] = ["early", "middle", "late"] * 12
    pbm.tl.deconvolve(adata, study.panel)
    return adata


@pytest.fixture
def cohort(_cohort):
    return _cohort.copy()


@pytest.fixture(scope="session")
def sites(_cohort):
    return pbm.tl.differential(_cohort, "diagnosis")
