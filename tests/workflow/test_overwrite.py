"""Steps that reuse their input's memory give the same results, and harm nothing else."""

import anndata
import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix._core.container import layer_names
from pybrainmix.cli import main


@pytest.fixture(scope="module")
def study():
    return pbm.datasets.simulate(24, 4000)


@pytest.fixture
def raw(study):
    adata = study.raw()
    adata.layers["detection_p"][:, 5::200] = adata.layers["detection_p"][2] = 1
    return adata


def assert_same(actual, expected):
    assert list(actual.obs_names) == list(expected.obs_names)
    assert list(actual.var_names) == list(expected.var_names)
    assert sorted(layer_names(actual)) == sorted(layer_names(expected))
    for name in (None, *layer_names(expected)):
        np.testing.assert_array_equal(actual.to_df(name), expected.to_df(name))
    for name, values in expected.obsm.items():
        np.testing.assert_array_equal(actual.obsm[name], values)


@pytest.mark.parametrize("normalise", [pbm.pp.dasen, pbm.pp.adjusted_dasen])
@pytest.mark.parametrize("fails", [True, False], ids=["a sample goes", "all samples stay"])
@pytest.mark.parametrize("layout", ["plain", "shared", "by columns"])
def test_same_results(raw, normalise, fails, layout):
    if not fails:
        raw.layers["detection_p"][2] = 0
    if layout == "shared":
        raw.layers["copy"] = raw.X
    if layout == "by columns":
        raw.X = np.asfortranarray(raw.X)
    expected, memory = pbm.pp.pfilter(raw, perc=5), raw.X
    assert expected.n_obs == raw.n_obs - fails
    assert expected.n_vars < raw.n_vars
    normalise(expected)

    actual = pbm.pp.pfilter(raw, perc=5, overwrite=True)
    normalise(actual, overwrite=True)
    assert_same(actual, expected)
    assert np.shares_memory(actual.X, memory) == (layout == "plain")


def test_run_spares_its_input_and_the_command_saves_the_same(study, raw, tmp_path):
    before = raw.copy()
    raw.write_h5ad(tmp_path / "in.h5ad")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pybrainmix.workflow.report.write_report", lambda *_: None)
        results = pbm.run(
            raw, "diagnosis", model="M1", resamples=20, out=tmp_path / "a", quiet=True
        )
        options = ["--variable", "diagnosis", "--model", "M1", "--resamples", "20", "--quiet"]
        assert main(["run", str(tmp_path / "in.h5ad"), "--out", str(tmp_path / "b"), *options]) == 0
    assert_same(raw, before)
    assert "meth" in results.adata.layers
    results.adata.write_h5ad(at_once := tmp_path / "at_once.h5ad")
    for folder in "ab":
        assert_same(anndata.read_h5ad(saved := tmp_path / folder / "data.h5ad"), results.adata)
        # It is written in parts, and none of them twice.
        assert saved.stat().st_size < at_once.stat().st_size + raw.X.nbytes / 2
