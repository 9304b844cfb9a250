"""Finding IDAT files and joining them, by name, to the rows of a sample sheet."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from pybrainmix._core import samples
from pybrainmix._core.messages import listing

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
    """Pair the IDAT files among these. The sheet's rows are joined to their basenames."""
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
    """Return the scans that have a row, in the sheet's order."""
    keys = list(by_name)
    scans = pd.DataFrame(index=[_basename(paths[0]) for paths in by_name.values()])
    pairs = sorted(samples.match(sheet, scans), key=lambda pair: pair[1])
    for found, rows in pairs:
        if len(found) > 1:
            paths = listing([by_name[keys[i]][0] for i in found])
            cohort.faults.append(
                f"The row {sheet.index[rows[0]]} fits several scans: {paths}. Keep one."
            )
        elif len(rows) > 1:
            cohort.faults.append(f"The rows {listing(sheet.index[rows])} name one scan. Keep one.")
    cohort.rows_without_files = list(sheet.index.delete([j for _, rows in pairs for j in rows]))
    return [keys[found[0]] for found, _ in pairs]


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
