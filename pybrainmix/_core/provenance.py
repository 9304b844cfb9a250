"""The record in `uns["pybrainmix"]`: array, genome build and every step taken."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from anndata import AnnData

from pybrainmix import __version__

KEY = "pybrainmix"
FORMAT_VERSION = 1
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Step:
    """One recorded step."""

    name: str
    engine: str
    arguments: dict[str, Any]
    versions: dict[str, str]


def info(adata: AnnData) -> dict[str, Any]:
    """Return what is recorded, with defaults for data from elsewhere. Change it with `update`."""
    defaults = {"format_version": FORMAT_VERSION, "array": UNKNOWN, "genome_build": UNKNOWN}
    stored: dict[str, Any] = {**defaults, "steps": {}, **adata.uns.get(KEY, {})}
    if stored["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"This data has format version {stored['format_version']}, and pybrainmix "
            f"{__version__} reads up to {FORMAT_VERSION}. Upgrade pybrainmix."
        )
    return stored


def update(adata: AnnData, **entries: Any) -> None:
    """Set entries of the record, without touching any object that shares the old one."""
    adata.uns[KEY] = {**info(adata), **entries}


def record(
    adata: AnnData,
    name: str,
    arguments: Mapping[str, Any],
    *,
    engine: str = "native",
    versions: Mapping[str, str] | None = None,
) -> None:
    """Append a step. `versions` names outside packages that did the work."""
    done = info(adata)["steps"]
    ours = {"pybrainmix": __version__, "numpy": np.__version__, "scipy": scipy.__version__}
    step = {
        "name": name,
        "engine": engine,
        # As JSON, since h5ad cannot hold every argument (None, mixed lists, keys with a slash).
        "arguments": json.dumps(arguments, default=_plain),
        "versions": {**ours, **(versions or {})},
    }
    update(adata, steps={**done, f"{len(done) + 1:03d}": step})


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def steps(adata: AnnData) -> list[Step]:
    """Return the recorded steps, oldest first."""
    return [
        Step(step["name"], step["engine"], json.loads(step["arguments"]), dict(step["versions"]))
        for _, step in sorted(info(adata)["steps"].items())
    ]


def normalisations(adata: AnnData) -> list[str]:
    """Name the normalisations that the data has been through, here or in R."""
    return [str(name) for name in info(adata).get("normalisations", [])]


def mark_normalised(adata: AnnData, method: str) -> None:
    """Note that the data is no longer raw, so that no pipeline normalises it again."""
    update(adata, normalisations=[*normalisations(adata), method])
