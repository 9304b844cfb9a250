"""The output folder under a second run, a signal and a limit on the size of files."""

import os
import signal
import subprocess
import sys

import pytest

import pybrainmix as pbm
from pybrainmix.cli import main
from pybrainmix.workflow import report, result_files
from pybrainmix.workflow.folder import RUN_FILES

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

HOLDER = """
import sys, pathlib
from pybrainmix.workflow.folder import result_folder
with result_folder(pathlib.Path(sys.argv[1]), [], False) as draft:
    (draft.folder / "half").touch()
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def source(tmp_path):
    study = pbm.datasets.simulate(24, 4000)
    study.betas().write_h5ad(tmp_path / "in.h5ad")
    study.panel.write(tmp_path / "panel.json")
    return tmp_path / "in.h5ad"


@pytest.fixture
def qc(source, out, monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda _, path, *__: path.touch())
    return lambda *options: main(["qc", str(source), "--out", str(out), "-q", *options])


def test_a_second_run_is_refused_and_a_killed_one_blocks_nothing(qc, out, capsys):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, out], **pipes) as first:
        first.stdout.readline()
        assert qc("--force") == 1
        assert "in use by another run" in capsys.readouterr().err
        assert list(out.rglob("half"))
        first.kill()
    assert qc() == 0
    assert {path.name for path in out.iterdir()} == {"data.h5ad", "qc.csv", "report.html"}


@pytest.mark.parametrize("command", ["qc", "deconvolve"])
def test_no_other_command_replaces_the_results_of_run(source, out, command, capsys):
    out.mkdir()
    for name in RUN_FILES:
        (out / name).write_text("of run")
    assert main([command, str(source), "--out", str(out), "--force"]) == 1
    assert "holds the results of run" in capsys.readouterr().err
    assert {p.name: p.read_text() for p in out.iterdir()} == dict.fromkeys(RUN_FILES, "of run")


def test_sigterm_leaves_no_draft(qc, out, monkeypatch, capsys):
    monkeypatch.setattr(result_files, "write_csv", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert qc() == 143
    assert capsys.readouterr().err == "Error: Terminated.\n"
    assert not out.exists()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(("limit", "name"), [(200, "qc.csv"), (60_000, "data.h5ad")])
def test_a_write_past_the_limit_on_size_names_its_file(source, out, limit, name):
    code = (
        "import resource, sys; from pybrainmix.cli import main; "
        "from pybrainmix.workflow import report; report.write_report = lambda *_: None; "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "qc", source, "--out", out, "-q"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == f"Error: Could not write {out / name}: File too large\n"
    assert done.returncode == 1
    assert not out.exists()


def test_a_damaged_h5ad_file_is_one_line(qc, source, capsys):
    source.write_bytes(source.read_bytes()[:-1000])
    assert qc() == 1
    assert capsys.readouterr().err.startswith(f"Error: {source} is damaged: ")
