"""The panel file: JSON, as docs/panels.md describes it."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pybrainmix._core.files import PathLike, atomic, is_gzipped
from pybrainmix._core.messages import require_choice
from pybrainmix._robjects.files import SUFFIXES as R_SUFFIXES

FORMAT = "pybrainmix-panel"
VERSION = 1


def write(panel: Mapping[str, Any], path: PathLike) -> None:
    """Write a panel's fields, with a line for each marker."""
    path = Path(path).expanduser()
    if path.suffix.lower() in R_SUFFIXES:
        raise ValueError(f"A panel is written as JSON, not as an R file. Name it {path.stem}.json.")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "name": panel["name"],
        "cell_types": list(panel["means"].columns),
        "classes": dict(panel["classes"]),
        "labels": dict(panel["labels"]),
        "overlapping": panel["overlapping"],
        "constraint": panel["constraint"],
        "inflation": dict(panel["inflation"]),
        "inflation_df": panel["inflation_df"],
    }
    markers: dict[str, dict[str, Any]] = {
        name: {"name": name, "means": row} for name, row in _rows(panel["means"])
    }
    for name, (variance, *factors) in _rows(panel["covariance"]):
        markers[name] |= {"variance": variance, "factors": factors}
    for (name, probe), row in _rows(panel["members"]):
        markers[name].setdefault("probes", {})[probe] = row
    fields = "".join(f'"{key}": {json.dumps(value)},\n' for key, value in header.items())
    lines = ",\n".join(map(json.dumps, markers.values()))
    content = f'{{\n{fields}"markers": [\n{lines}\n]}}\n'.encode()
    with atomic(path) as draft:
        draft.write_bytes(gzip.compress(content, mtime=0) if is_gzipped(path) else content)


def _rows(table: pd.DataFrame | None) -> list[tuple[Any, list[float]]]:
    return [] if table is None else list(zip(table.index, table.to_numpy().tolist(), strict=True))


def fields_of(content: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of the panel that a parsed file describes."""
    require_choice("format", content["format"], [FORMAT])
    if content["version"] > VERSION:
        raise ValueError(
            f"This panel has version {content['version']} of the format, and this pybrainmix "
            f"reads up to {VERSION}. Upgrade pybrainmix."
        )
    markers, types = content["markers"], content["cell_types"]
    names = [marker["name"] for marker in markers]
    parts = {"means": pd.DataFrame([marker["means"] for marker in markers], names, types)}
    if any("variance" in marker for marker in markers):
        table = pd.DataFrame([[each["variance"], *each["factors"]] for each in markers], names)
        parts["covariance"] = table.rename(columns=lambda i: f"factor_{i}" if i else "variance")
    if probes := {
        (marker["name"], probe): means
        for marker in markers
        for probe, means in marker.get("probes", {}).items()
    }:
        index = pd.MultiIndex.from_tuples(list(probes), names=["marker", "probe"])
        parts["members"] = pd.DataFrame(list(probes.values()), index, types)
    fields = ("name", "classes", "labels", "overlapping", "constraint", "inflation", "inflation_df")
    return parts | {key: content[key] for key in fields if key in content}
