"""Running an R script. Only a process of its own behaves in every way as Rscript does."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
from anndata import AnnData

from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import log
from pybrainmix._robjects.streams import ESCAPED
from pybrainmix.r._calls import call, members, reported
from pybrainmix.r._export import from_anndata
from pybrainmix.r._import import to_nearest
from pybrainmix.r._session import in_r


def source(
    path: PathLike,
    outputs: str | Sequence[str] = (),
    *,
    inputs: Mapping[str, object] | None = None,
    args: str | Sequence[object] = (),
) -> dict[str, Any]:
    """Run an R script with Rscript, and return objects that it made.

    The script has a new R process to itself, so nothing that it does reaches the next one. What it
    prints goes to standard output, its messages go to the log, and its warnings are Python's.

    Parameters
    ----------
    path
        The script. It starts in Python's working folder.
    outputs
        The names of the variables to return.
    inputs
        Variables that the script starts with. An AnnData becomes a SummarizedExperiment; for
        another class, pass the result of `from_anndata`.
    args
        What ``commandArgs(trailingOnly = TRUE)`` gives. No shell sees them.

    Returns
    -------
    dict
        Methylation objects as AnnData; data frames, named matrices, limma's fits and bumphunter's
        results as DataFrames; vectors as arrays and lists as dicts. Anything else stays an rpy2
        object.
    """
    script = Path(path).expanduser()
    script.resolve(strict=True)
    wanted = [outputs] if isinstance(outputs, str) else [*outputs]
    words = [args] if isinstance(args, str) else [str(word) for word in args]
    with tempfile.TemporaryDirectory(prefix="pybrainmix-") as folder:
        rscript, environment = _prepare(folder, inputs or {}, wanted)
        # Rscript would take a name that starts with a dash for an option.
        name = script.absolute() if str(script).startswith("-") else script
        status = _run([rscript, str(name), *words], environment)
        return _collect(folder, script, status)


@in_r
def _prepare(
    folder: str, inputs: Mapping[str, object], outputs: list[str]
) -> tuple[str, dict[str, str]]:
    given = {
        name: from_anndata(value) if isinstance(value, AnnData) else value
        for name, value in inputs.items()
    }
    own = os.environ.get("R_PROFILE_USER")
    rscript, profile = call("prepare_script", folder, given, pd.array(outputs, "string"), own)
    return rscript, {**os.environ, "R_PROFILE_USER": profile}


def _run(command: list[str], environment: dict[str, str]) -> int:
    child = subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors=ESCAPED,
    )
    listener = threading.Thread(target=_log_lines, args=[child.stderr], daemon=True)
    listener.start()
    try:
        with child.stdout as printed:  # type: ignore[union-attr]
            for line in printed:
                sys.stdout.write(line)
        listener.join()
        return child.wait()
    finally:
        child.kill()
        child.wait()


def _log_lines(stream: IO[str]) -> None:
    with stream:
        for line in stream:
            log.info("R: %s", line.rstrip())


@in_r
def _collect(folder: str, script: Path, status: int) -> dict[str, Any]:
    made = members(reported(call("script_outcome", folder, script, status)))
    return {name: to_nearest(sexp) for name, sexp in made.items()}
