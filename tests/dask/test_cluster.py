"""`pybrainmix run` out of core, and on a scheduler with two worker processes on loopback."""

import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core.compute.tiles import Tiles
from pybrainmix.cli import main
from pybrainmix.workflow import inputs


@pytest.fixture
def run(idats, tmp_path):
    def call(name, *options, source=idats):
        given = ["--manifest", idats / "manifest.csv", "--panel", idats / "panel.json"]
        usual = ["--variable", "diagnosis", "--resamples", 50, "--out", tmp_path / name]
        return main(list(map(str, ["run", source, *given, *usual, *options])))

    return call


@pytest.fixture
def cluster(tmp_path):
    from distributed import LocalCluster

    places = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **places) as cluster:
        yield cluster


def assert_same_results(ours, theirs):
    for name in ("proportions.csv", "sites.csv.gz", "regions.csv"):
        pd.testing.assert_frame_equal(
            pd.read_csv(ours / name), pd.read_csv(theirs / name), rtol=1e-4
        )
    stored = pbm.io.open_zarr(ours / "data.zarr")
    proportions = pd.read_csv(theirs / "proportions.csv", index_col=0)
    np.testing.assert_allclose(stored.obsm["proportions"], proportions, atol=1e-6)
    assert not [path for path in ours.iterdir() if path.name.startswith(".")]


def test_a_folder_too_large_for_memory_goes_out_of_core(run, tmp_path, monkeypatch):
    assert run("memory") == 0
    monkeypatch.setattr(inputs, "_FITS_ANYWHERE", 0)
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 2**20)
    assert run("disk") == 0
    assert_same_results(tmp_path / "disk", tmp_path / "memory")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_lost_worker_loses_no_result(run, cluster, study, tmp_path):
    store = tmp_path / "raw.zarr"
    pbm.io.write_zarr(study.raw(), store)
    before = {file: file.stat().st_mtime_ns for file in store.rglob("*")}
    victim, killed, over = cluster.workers[0].pid, threading.Event(), threading.Event()

    def kill_while_busy():
        while not over.wait(0.002):
            scheduler = cluster.scheduler
            if scheduler.n_tasks > 60 and all(
                w.processing for w in list(scheduler.workers.values())
            ):
                os.kill(victim, signal.SIGKILL)
                killed.set()
                break

    threading.Thread(target=kill_while_busy).start()
    status = run("cluster", "--scheduler", cluster.scheduler_address, source=store)
    over.set()
    assert (status, killed.is_set()) == (0, True)
    assert before == {file: file.stat().st_mtime_ns for file in store.rglob("*")}
    assert run("memory", "--in-memory", source=store) == 0
    assert_same_results(tmp_path / "cluster", tmp_path / "memory")


def test_python_uses_the_active_client(cluster, idats, study, tmp_path, monkeypatch):
    monkeypatch.chdir(idats)  # The workers stay where they are.
    with cluster.get_client():
        lazy = pbm.io.read_idat(".", manifest="manifest.csv", store=tmp_path / "c.zarr")
        pbm.pp.dasen(lazy)
        assert cluster.scheduler.n_tasks >= 10
        expected = study.raw()
        pbm.pp.dasen(expected)
        np.testing.assert_allclose(lazy.X.compute(), expected.X, atol=1e-6)


def test_a_full_disk_leaves_earlier_results_whole(run, tmp_path, monkeypatch, capsys):
    def contents():
        return {p: p.read_bytes() for p in (tmp_path / "out").glob("[!.]*/**/*") if p.is_file()}

    assert run("out", "--out-of-core") == 0
    before, write = contents(), Tiles.__setitem__

    def full(tiles, key, values):
        if "data.zarr" in tiles.path.parts:
            raise OSError(28, "No space left on device")
        write(tiles, key, values)

    monkeypatch.setattr(Tiles, "__setitem__", full)
    assert run("out", "--out-of-core", "--force") == 1
    assert capsys.readouterr().err.endswith("No space left on device\n")
    assert contents() == before


def test_a_raw_store_left_by_a_failed_run_is_not_deleted_as_input(run, study, tmp_path, capsys):
    store = tmp_path / "out" / ".raw.zarr"
    store.parent.mkdir()
    pbm.io.write_zarr(study.betas(), store)
    assert run("out", source=store) == 1
    assert "replace the input" in capsys.readouterr().err
    assert pbm.io.open_zarr(store).n_obs == 72
