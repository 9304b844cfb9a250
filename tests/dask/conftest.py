import pytest

import pybrainmix as pbm
from pybrainmix._core.compute import tiles

pytest.importorskip("distributed")


@pytest.fixture(autouse=True)
def _narrow_tiles(monkeypatch, tmp_path):
    """Cut a small cohort into many tiles, and keep scratch stores where a test can see them."""
    monkeypatch.setattr(tiles, "_WIDTHS", (512, 512))
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("PYBRAINMIX_SCRATCH", str(tmp_path / "scratch"))


@pytest.fixture(scope="package")
def study():
    return pbm.datasets.simulate(72, 6000, seed=5)


@pytest.fixture(scope="package")
def idats(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("idats")
    study.write_idat(folder)
    study.panel.write(folder / "panel.json")
    return folder
