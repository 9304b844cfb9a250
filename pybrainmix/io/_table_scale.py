"""Turning M-values and percentages into betas, where their scale is declared."""

import re
from collections.abc import Sequence

import numpy as np

from pybrainmix._core.container import Scale, require_beta_scale, rescale
from pybrainmix._core.delimited import Grid
from pybrainmix._core.messages import listing, option
from pybrainmix._stats import Array

_M_VALUES = re.compile(r"(?i)(?<![a-z0-9])m[ ._-]?val(ue)?s?(?![a-z])")
_PERCENT = re.compile(r"(?i)percent|(?<![\d\s])\s*%")


def to_betas(values: Array, scale: Scale | None, grid: Grid, samples: Sequence[str]) -> Scale:
    """Convert in place, and return the scale that the values had."""
    scale = scale or _declared(values, grid)
    rescale(values, scale)
    if not _are_betas(values):
        wrong = [name for name, row in zip(samples, values, strict=True) if not _are_betas(row)]
        raise ValueError(
            f"{grid.source.path} does not hold betas: the values of {listing(wrong, 3)} run from "
            f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g}. For M-values pass "
            + option("scale", "m")
            + ", and for percentages "
            + option("scale", "percent")
            + ". Remove any column that is not a sample."
        )
    return scale


def _are_betas(values: Array) -> bool:
    try:
        require_beta_scale(values)
    except ValueError:
        return False
    return True


def _declared(values: Array, grid: Grid) -> Scale:
    """Return the scale that the file states. Its prose counts only if the values are not betas."""
    if any(cell.endswith("%") and cell[0].isdecimal() for cell in grid.first[0][:1000]):
        return "percent"
    header = " ".join(grid.header[:1000])
    negative = np.fmin.reduce(values, axis=None) < 0
    if _M_VALUES.search(header) and "beta" not in header.lower():
        return "m" if negative or np.fmax.reduce(values, axis=None) > 1 else "beta"
    if _are_betas(values):
        return "beta"
    notes = [row for row in grid.above if not row[0].startswith("!") or "processing" in row[0]]
    words = " ".join([header, *(cell for row in notes for cell in row)])
    if negative:
        return "m" if _M_VALUES.search(words) else "beta"
    return "percent" if _PERCENT.search(words) else "beta"
