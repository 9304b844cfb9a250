import pytest

import pybrainmix as pbm


@pytest.fixture(scope="session")
def _flow_sorted(data):
    manifest = data / "manifests" / "450k.csv.gz"
    return pbm.io.read_rds(data / "downloads" / "flowSorted.RData", manifest=manifest)


@pytest.fixture
def flow_sorted(_flow_sorted):
    """Real neurons and glia from 29 donors, raw."""
    return _flow_sorted.copy()
