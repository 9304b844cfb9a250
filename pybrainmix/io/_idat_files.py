"""Finding IDAT files and joining them, by name, to the rows of a sample sheet."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pybrainmix._core.messages import listing, warn

_FILE = re.compile(r"(.+)_(grn|red)\.idat(?:\.gz)?", re.IGNORECASE)
SENTRIX = re.compile(r"(\d+)_(R\d\dC\d\d|[A-L])(?![a-z0-9])", re.IGNORECASE)


class Sample(NamedTuple):
    """A sample's basename and its two files."""

    name: str
    green: Path
    red: Path


def sentrix(name: str) -> tuple[str, str] | None:
    """Return the slide and position within a basename such as GSM1_5723646052_R02C02."""
    found = SENTRIX.findall(name)
    return (found[-1][0], found[-1][1].upper()) if found else None


def find_samples(
    folders: Sequence[Path], sheet: pd.DataFrame | None
) -> tuple[list[Sample], pd.DataFrame]:
    """Return the samples to read, in the sheet's order, and their `obs`."""
    files: dict[str, list[Path]] = defaultdict(list)
    for path in sorted({path for folder in folders for path in folder.rglob("*")}):
        if (match := _FILE.fullmatch(path.name)) and not path.name.startswith("._"):
            files[match[1].lower()].append(path)
    where = listing(folders)
    if not files:
        raise FileNotFoundError(f"No *_Grn.idat or *_Red.idat files in or below {where}.")

    keys = list(files) if sheet is None else _match(sheet, list(files), where)
    problems: list[str] = []
    samples = [sample for key in keys if (sample := _pair(files[key], problems))]
    if problems:
        raise ValueError("Each sample needs one green and one red file. " + " ".join(problems))
    if unused := sorted(files.keys() - set(keys)):
        names = [_basename(files[key][0]) for key in unused]
        warn(f"Left out, as the sample sheet has no row for them: {', '.join(names)}.")

    names = [sample.name for sample in samples]
    places = [sentrix(name) or (None, None) for name in names]
    obs = pd.DataFrame(places, names, ["slide", "position"])
    if sheet is not None:
        stated = sheet.set_axis(names)
        obs = stated.combine_first(obs)[list(dict.fromkeys([*obs, *stated]))]
    return samples, obs.drop(columns=[name for name in obs.columns[:2] if obs[name].isna().all()])


def _basename(path: Path) -> str:
    return path.name.rpartition("_")[0]


def _pair(paths: list[Path], problems: list[str]) -> Sample | None:
    name, chosen = _basename(paths[0]), []
    for colour in ("Grn", "Red"):
        found = [p for p in paths if p.name[len(name) + 1 :].lower().startswith(colour.lower())]
        # A file unpacked beside its .gz is the same scan.
        found = [p for p in found if p.with_suffix("") not in found]
        if not found:
            problems.append(f"{name}_{colour}.idat is missing from {paths[0].parent}.")
        elif len(found) > 1:
            problems.append(f"{name}_{colour}.idat stands more than once: {listing(found)}.")
        else:
            chosen.append(found[0])
    return Sample(name, *chosen) if len(chosen) == 2 else None


def _match(sheet: pd.DataFrame, keys: list[str], where: str) -> list[str]:
    """Return the files' key for each row: by its basename, or else by slide and position."""
    by_place = defaultdict(list)
    for key in keys:
        by_place[sentrix(key)].append(key)
    known = set(keys)
    matched: list[str] = []
    absent = []
    for name, place in zip(
        sheet.index, zip(sheet["slide"], sheet["position"], strict=True), strict=True
    ):
        found = [name.lower()] if name.lower() in known else by_place.get(place, [])
        if len(found) > 1:
            raise ValueError(f"Sample {name} fits several IDAT files in {where}: {listing(found)}.")
        matched += found
        if not found:
            absent.append(name)
    if absent:
        raise FileNotFoundError(
            f"No IDAT files in or below {where} for these rows of the sample sheet: "
            f"{', '.join(absent)}. Add the files, or remove the rows."
        )
    return matched
