"""Files of version 0.1.0 open whole, and can be analysed.

The archive holds what commit a7e045d wrote for `simulate(18, 400, regions={"neuron": 1}, seed=1)`:
the data of `run`, in memory and out of core; a trained panel; and some of its least-squares tests.
"""

import shutil
import tarfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import container, provenance
from pybrainmix.cli import main
from pybrainmix.workflow.inputs import Source

STEPS = ["simulate", "qc", "pfilter", "dasen", "deconvolve", "differential", "bumphunt"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("version-0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(params=["data.h5ad", "data.zarr"])
def stored(request, released):
    if request.param == "data.zarr":
        pytest.importorskip("dask")
    return released / request.param


def test_data_opens_whole_and_gives_the_same_answers(stored, released):
    adata, plain = Source(stored).read().to_memory(), anndata.read_h5ad(released / "data.h5ad")
    assert set(container.layer_names(adata)) == {"meth", "unmeth", "detection_p", "beads"}
    assert set(adata.obsm) == set(plain.obsm) > {"snps", "oob_red", "proportions"}
    for name in (None, *container.layer_names(adata)):
        np.testing.assert_allclose(adata.to_df(name), plain.to_df(name), rtol=1e-5)
    pd.testing.assert_frame_equal(adata.obs, plain.obs, atol=1e-4, check_dtype=False)
    pd.testing.assert_frame_equal(adata.var, plain.var)
    assert [step.name for step in provenance.steps(adata)] == STEPS

    sites = pbm.tl.differential(adata, "diagnosis", method="ols")
    both = pd.read_csv(released / "sites.csv").merge(sites, on=["probe", "cell_type"])
    assert len(both) > 40
    np.testing.assert_allclose(both["t_y"], both["t_x"], atol=1e-3)


def test_the_panel_gives_the_same_proportions(released):
    adata = anndata.read_h5ad(released / "data.h5ad")
    earlier = adata.obsm.pop("proportions")
    pbm.tl.deconvolve(adata, released / "panel.json")
    np.testing.assert_allclose(adata.obsm["proportions"], earlier, atol=1e-6)


def test_the_commands_take_the_data(stored, tmp_path):
    command = ["qc"] if stored.is_file() else ["run", "--variable", "age", "--resamples", "20"]
    assert main([*command, str(stored), "--out", str(tmp_path), "--quiet"]) == 0
    assert "normalised by dasen" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("chunk", ["X/c/1/0", "layers/beads/c/0/0", "var/_index/c/0"])
def test_a_lost_chunk_is_noticed(released, tmp_path, chunk):
    pytest.importorskip("dask")
    store = shutil.copytree(released / "data.zarr", tmp_path / "data.zarr")
    (store / chunk).unlink()
    with pytest.raises(ValueError, match=f"{chunk.partition('/c/')[0]} is damaged"):
        pbm.io.open_zarr(store)
