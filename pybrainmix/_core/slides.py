"""A sample's slide and its position on it."""

import re
from collections.abc import Iterable

import pandas as pd

from pybrainmix._core.obs import as_text

POSITION = r"R\d\dC\d\d|[A-L]"
ACCESSION = re.compile(r"(?<![a-z])GSM\d+", re.IGNORECASE)
_STATED = {
    "slide": r"slide|sentrix.?(id|barcode)",
    "position": r"position|array|sentrix.?(position|location)|sample.section",
}
_SENTRIX = re.compile(rf"(?<!\d)(\d+)_({POSITION})(?![a-z0-9])", re.IGNORECASE)


def sentrix(name: str) -> tuple[str, str] | None:
    """Return the slide and position within a basename such as GSM1_5723646052_R02C02.

    The lettered positions of the 27K array need a whole slide number, or 12_A would be one.
    """
    found = [(s, p.upper()) for s, p in _SENTRIX.findall(name) if len(p) > 1 or len(s) >= 10]
    return found[-1] if found else None


def slide_positions_in(names: Iterable[str], index: pd.Index) -> pd.DataFrame:
    """Return the `slide` and `position` that each name holds, if any."""
    found = [sentrix(name) or (None, None) for name in names]
    return pd.DataFrame(found, index, ["slide", "position"], object)


def with_slide_positions(table: pd.DataFrame, names: Iterable[str] | None = None) -> pd.DataFrame:
    """Put `slide` and `position` first, filled in from the rows' names, or leave out empty ones."""
    places = slide_positions_in(table.index if names is None else names, table.index)
    for name in places.columns.intersection(table.columns):
        places[name] = table[name].astype(object).where(table[name].notna(), places[name])
    rest = table.drop(columns=places.columns, errors="ignore")
    return pd.concat([places.dropna(axis=1, how="all"), rest], axis=1)


def stated_slide_positions(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Return `slide` and `position` as text, where the table has them under these or minfi's names.

    A column such as Array may well hold something else, and is then no position.
    """
    places: dict[str, pd.Series] = {}
    for role, pattern in _STATED.items():
        stated = [name for name in table if re.fullmatch(pattern, str(name), re.IGNORECASE)]
        for name in sorted(stated, key=lambda name: name != role):
            text = as_text(table[name])
            fits = (
                role in (name, "slide") or text.dropna().str.fullmatch(POSITION, case=False).any()
            )
            if fits and text.notna().any():
                places.setdefault(role, text)
    return places
