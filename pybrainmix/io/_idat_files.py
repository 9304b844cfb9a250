"""Finding IDAT files and joining them, by name, to the rows of a sample sheet."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from pybrainmix._core.messages import listing
from pybrainmix._core.slides import sentrix

_FILE = re.compile(r"(.+)_(grn|red)\.idat(?:\.gz)?", re.IGNORECASE)


def files_below(folders: Sequence[Path]) -> list[Path]:
    """List the files, through linked folders too, but for hidden ones and Excel's lock files."""
    files, seen = [], set()
    for folder in folders:
        for here, subfolders, names in os.walk(folder, followlinks=True):
            if (real := Path(here).resolve()) in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            files += [Path(here, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(files)


@dataclass
class Cohort:
    """The samples to read, in the sheet's order, and all that is amiss with their files.

    `files` holds each sample's green and then its red file, unless there are faults.
    """

    names: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    rows_without_files: list[str] = field(default_factory=list)
    files_without_rows: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def find_cohort(files: Sequence[Path], sheet: pd.DataFrame | None) -> Cohort:
    """Pair the IDAT files among these. A row finds them by basename, or by slide and position."""
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in files:
        if match := _FILE.fullmatch(path.name):
            by_name[match[1].lower()].append(path)
    cohort = Cohort()
    keys = list(by_name) if sheet is None else _match(sheet, by_name, cohort)
    for key in dict.fromkeys(keys):
        _pair(by_name.pop(key), cohort)
    cohort.files_without_rows = [_basename(paths[0]) for paths in by_name.values()]
    return cohort


def _basename(path: Path) -> str:
    return path.name.rpartition("_")[0]


def _match(sheet: pd.DataFrame, by_name: dict[str, list[Path]], cohort: Cohort) -> list[str]:
    by_place = defaultdict(list)
    for key in by_name:
        by_place[sentrix(key)].append(key)
    rows: dict[str, str] = {}
    for name, slide, position in sheet[["slide", "position"]].itertuples():
        found = [name.lower()] if name.lower() in by_name else by_place.get((slide, position), [])
        if not found:
            cohort.rows_without_files.append(name)
        elif len(found) > 1:
            paths = listing([by_name[key][0] for key in found])
            cohort.faults.append(f"The row {name} fits several scans: {paths}. Keep one.")
        elif rows.setdefault(found[0], name) != name:
            cohort.faults.append(f"The rows {rows[found[0]]} and {name} name one scan. Keep one.")
    return list(rows)


def _pair(paths: list[Path], cohort: Cohort) -> None:
    name = _basename(paths[0])
    cohort.names.append(name)
    for colour in ("Grn", "Red"):
        found = [p for p in paths if p.name[len(name) + 1 :].lower().startswith(colour.lower())]
        # A file unpacked beside its .gz is the same scan.
        found = [p for p in found if p.with_suffix("") not in found]
        cohort.files += found
        if not found:
            cohort.faults.append(f"{name}_{colour}.idat is missing from {paths[0].parent}.")
        elif len(found) > 1:
            cohort.faults.append(f"{name}_{colour}.idat stands more than once: {listing(found)}.")
