"""Find out whether R can start, from a child process, since a broken R takes its host down."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

_TIMEOUT_SECONDS = 120
_NEWEST_RPY2 = "pip install --upgrade --no-cache-dir 'rpy2>=3.6' rpy2-rinterface"
_OLDER_RPY2 = "pip install --no-cache-dir 'rpy2>=3.6' 'rpy2-rinterface<3.6.6'"
_INSTALL_RPY2 = f"for R 4.5 or later, {_NEWEST_RPY2}; for an earlier R, {_OLDER_RPY2}"
_REBUILD_RPY2 = f"Reinstall it: pip uninstall rpy2 rpy2-rinterface, and then, {_INSTALL_RPY2}"
_MARK = "pybrainmix-probe:"
_PROBE = f"""
import json, sys
import rpy2.rinterface as ri
ri.embedded.set_initoptions(("pybrainmix", "--quiet", "--no-save", "--no-restore"))
ri.initr()
version = ri.evalr(
    "function(p) if (nzchar(system.file(package = p))) format(packageVersion(p)) else ''"
)
print("\\n{_MARK}" + json.dumps({{name: version(name)[0] for name in sys.argv[1:]}}))
"""


@dataclass(frozen=True)
class Finding:
    """The state of one thing: a description, and a remedy unless it works."""

    subject: str
    state: str
    remedy: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    """R and rpy2, and if they start, each package's version ("" where it is absent)."""

    findings: list[Finding]
    packages: dict[str, str] = field(default_factory=dict)

    @property
    def problem(self) -> Finding | None:
        """The first thing that keeps R from starting."""
        return next((finding for finding in self.findings if finding.remedy), None)


def diagnose(packages: Sequence[str] = ()) -> Diagnosis:
    """Check R and rpy2, and try them together."""
    found = Diagnosis([_find_r(), _find_rpy2()])
    if found.problem:
        return found
    r, rpy2 = found.findings
    try:
        child = subprocess.run(
            # Without -P, a file in the working folder could shadow a module.
            [sys.executable, "-P", "-c", _PROBE, "base", *packages],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        state = f"did not finish within {_TIMEOUT_SECONDS} s"
        return Diagnosis([r, rpy2, Finding("Starting R", state, "Check your .Rprofile.")])
    _, started, answer = child.stdout.rpartition(_MARK)
    if not started:
        return Diagnosis([r, rpy2, _failure(child)])
    versions = json.loads(answer.splitlines()[0])
    return Diagnosis([Finding("R", f"{versions.pop('base')} at {r.state}"), rpy2], versions)


def _find_r() -> Finding:
    if home := os.environ.get("R_HOME"):
        if Path(home, "library", "base").is_dir():
            return Finding("R", home)
        return Finding(
            "R",
            f"R_HOME is {home}, which holds no R",
            "Unset R_HOME, or set it to what `R RHOME` prints.",
        )
    if program := shutil.which("R"):
        return Finding("R", program)
    return Finding(
        "R",
        "not found on the PATH",
        "Install R 4.1 or later (Debian: apt install r-base-dev), or set R_HOME.",
    )


def _find_rpy2() -> Finding:
    from importlib import metadata

    if importlib.util.find_spec("rpy2") is None:
        return Finding("rpy2", "not installed", f"Install R and then, {_INSTALL_RPY2}")
    versions = (dist.version for dist in metadata.distributions(name="rpy2-rinterface"))
    return Finding("rpy2", next(versions, "of unknown version"))


def _failure(child: subprocess.CompletedProcess[str]) -> Finding:
    last_words = child.stderr.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
    if "symbol" in child.stderr:
        remedy = (
            f"This rpy2 is too new or too old for this R, or built for another. {_REBUILD_RPY2}"
        )
    else:
        remedy = (
            "Check that `R` starts in a terminal and was built with --enable-R-shlib. "
            f"If so, rpy2 is at fault. {_REBUILD_RPY2}"
        )
    return Finding("Starting R", f"failed ({last_words})", remedy)
