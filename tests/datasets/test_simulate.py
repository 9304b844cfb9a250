import numpy as np
import pytest

import pybrainmix as pbm


@pytest.fixture(scope="module")
def study():
    return pbm.datasets.simulate(12, 4000, seed=3)


def test_seed_fixes_the_samples_on_any_number_of_threads(study, monkeypatch):
    monkeypatch.setenv("PYBRAINMIX_THREADS", "1")
    alone = pbm.datasets.simulate(12, 4000, seed=3).raw()
    monkeypatch.setenv("PYBRAINMIX_THREADS", "3")
    np.testing.assert_array_equal(alone.X, study.raw().X)
    assert not np.array_equal(alone.X, pbm.datasets.simulate(12, 4000, seed=4).raw().X)


@pytest.mark.parametrize("gzip", [False, True])
def test_written_files_read_back(study, tmp_path, gzip):
    study.write_idat(tmp_path, gzip=gzip)
    read, raw = pbm.io.read_idat(tmp_path, manifest=tmp_path / "manifest.csv"), study.raw()
    np.testing.assert_array_equal(read.X, raw.X)
    assert read.obs.astype(str).equals(raw.obs.astype(str))
    assert read.var.astype(str).equals(raw.var.astype(str))
    with pytest.raises(FileExistsError):
        study.write_idat(tmp_path)


def test_samples_follow_the_stated_truth(study):
    case = (study.samples["diagnosis"] == "case").to_numpy()[:, None]
    mixed = study.proportions @ study.profiles.T + case * (study.proportions @ study.effects.T)
    assert 0.01 < (study.betas().X - mixed).to_numpy().std() < 0.02
    assert study.effects.any(axis=1).sum() == study.regions["n_probes"].sum() > 0


def test_sorted_reference_is_pure(study):
    reference = study.sorted(8).betas()
    neurons = reference[reference.obs["cell_type"] == "Neuron"]
    assert neurons.n_obs == 8
    np.testing.assert_allclose(neurons.X.mean(axis=0), study.profiles["Neuron"], atol=0.06)
