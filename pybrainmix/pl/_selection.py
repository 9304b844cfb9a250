"""Choosing one analysis from a table that holds several."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pybrainmix._core.messages import listing, require_choice
from pybrainmix._stats import Array
from pybrainmix.pl._axes import literal
from pybrainmix.pl._colors import cell_type_colors


def levels(table: pd.DataFrame, column: str) -> list[str]:
    """Return a column's distinct values, or none if the table lacks it."""
    return list(table[column].unique()) if column in table else []


def type_colors(table: pd.DataFrame) -> dict[str, str]:
    """Return the colours of all the types that were tested, so that a subset keeps its own."""
    present = list(map(str, levels(table, "cell_type"))) or ["bulk"]
    tested = getattr(getattr(table.get("cell_type"), "dtype", None), "categories", present)
    return {name: color for name, color in cell_type_colors(tested).items() if name in present}


def choose(table: pd.DataFrame, wanted: Mapping[str, object]) -> tuple[Array, dict[str, object]]:
    """Return which rows have the wanted labels, and those labels. None means the only one."""
    keep, chosen = np.ones(len(table), bool), {}
    for column, value in wanted.items():
        if present := levels(table, column):
            if value is None and len(present) > 1:
                raise ValueError(f"Choose one of {listing(present)} with {column}=.")
            chosen[column] = present[0] if value is None else value
            require_choice(column.replace("_", " "), chosen[column], present)
            keep &= (table[column] == chosen[column]).to_numpy()
    return keep, chosen


def one_effect(
    table: pd.DataFrame, stratum: str | None, cell_type: str | None, contrast: str | None
) -> tuple[Array, str, str]:
    """Return which rows hold one effect, its colour and its title."""
    keep, chosen = choose(table, {"stratum": stratum, "cell_type": cell_type, "contrast": contrast})
    color = type_colors(table)[str(chosen.get("cell_type", "bulk"))]
    return keep, color, ": ".join(map(literal, chosen.values()))
