"""A sample's slide and its position on it."""

import re
from collections.abc import Iterable

import pandas as pd

POSITION = r"R\d\dC\d\d|[A-L]"
_SENTRIX = re.compile(rf"(\d+)_({POSITION})(?![a-z0-9])", re.IGNORECASE)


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
