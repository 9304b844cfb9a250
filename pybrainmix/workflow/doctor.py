"""`pybrainmix doctor`: what is installed, and how to get what is not."""

import os
import platform
from collections.abc import Iterator
from pathlib import Path

from pybrainmix import __version__
from pybrainmix._core.downloads import cache_folder
from pybrainmix.r._errors import install_command
from pybrainmix.r.diagnosis import Finding, diagnose

_PACKAGES = {
    "limma": "engine='r' without wateRmelon",
    "SummarizedExperiment": "r.from_anndata, %%R cells and writing R files",
    "minfi": "reading IDAT files in R, minfi's classes, noob, funnorm and quantile",
    "wateRmelon": "its own pfilter and dasen, BMIQ and adjustedDasen",
    "RPMM": "BMIQ",
    "HDF5Array": "delayed operations on HDF5-backed assays",
}


def doctor() -> Iterator[str]:
    """Yield the lines of a report on R, rpy2, the R packages and the data cache, with remedies."""
    diagnosis = diagnose(list(_PACKAGES))
    findings = [Finding("pybrainmix", f"{__version__} on Python {platform.python_version()}")]
    findings += diagnosis.findings
    for name, version in diagnosis.packages.items():
        absent = Finding(
            name, f"not installed; for {_PACKAGES[name]}", f"In R, run: {install_command(name)}"
        )
        findings.append(Finding(name, version) if version else absent)
    for finding in [*findings, *_data_folders()]:
        yield (f"{'--' if finding.remedy else 'ok'}  {finding.subject}: {finding.state}")
        if finding.remedy:
            yield (f"      {finding.remedy}")
    if diagnosis.problem:
        yield ("R cannot start, so its packages were not checked. The native engine needs no R.")


def _data_folders() -> list[Finding]:
    cache = cache_folder().absolute()
    nearest = next(path for path in (cache, *cache.parents) if path.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        findings = [Finding("Data cache", _contents(cache))]
    else:
        remedy = "Set PYBRAINMIX_CACHE to a folder that you can write to."
        findings = [Finding("Data cache", f"{cache} cannot be written", remedy)]
    if setting := os.environ.get("PYBRAINMIX_DATA"):
        folder = Path(setting).expanduser()
        if folder.is_dir():
            findings.append(Finding("PYBRAINMIX_DATA", _contents(folder)))
        else:
            remedy = "Set it to the folder of downloaded files, or unset it."
            findings.append(Finding("PYBRAINMIX_DATA", f"{folder} is not a folder", remedy))
    return findings


def _contents(folder: Path) -> str:
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    return f"{folder} ({len(sizes)} files, {sum(sizes) / 1e6:.1f} MB)"
