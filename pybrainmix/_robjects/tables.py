"""A plain matrix or data frame of betas, in either orientation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api import types

from pybrainmix._core.messages import listing
from pybrainmix._robjects.assays import is_numeric
from pybrainmix._robjects.frames import dimnames, is_frame, to_floats, to_frame
from pybrainmix._robjects.value import RValue
from pybrainmix._stats import Array

_PROBE = r"(cg|ch\.|rs|nv-)\w"
# Indexing by a name that is absent gives R an empty row, which it names like this.
_EMPTY_ROW = r"NA(\.\d+)?"
_LOOK_AT = 1000


def _are_probes(names: Sequence[object] | pd.Index | None) -> bool:
    if names is None:
        return False
    first = pd.Series(names[:_LOOK_AT], dtype=object).dropna().astype(str)
    first = first[~first.str.fullmatch(_EMPTY_ROW)]
    return bool(len(first) and first.str.match(_PROBE).mean() > 0.5)


def names_probes(value: RValue) -> bool:
    """Tell whether the value is a table of numbers with probes along one side."""
    if is_numeric(value):
        names = value.slot("dimnames").data or ()
        return any(axis.type == "character" and _are_probes(axis.data) for axis in names)
    if not is_frame(value):
        return False
    frame = _indexed(to_frame(value))
    numeric = not frame.empty and not _not_numbers(frame)
    return numeric and (_are_probes(frame.index) or _are_probes(frame.columns))


def _indexed(frame: pd.DataFrame) -> pd.DataFrame:
    """Tibbles and data.tables have no row names, and keep them in their first column."""
    if isinstance(frame.index, pd.RangeIndex) and len(frame.columns):
        first = frame.iloc[:, 0]
        if not types.is_numeric_dtype(first):
            return frame.iloc[:, 1:].set_axis(
                pd.Index(first.astype("string").fillna("NA").tolist())
            )
    return frame


def _not_numbers(frame: pd.DataFrame) -> list[str]:
    return [name for name, x in frame.items() if x.dtype.kind not in "fiu" and x.notna().any()]


def read(value: RValue) -> tuple[Array, pd.Index, pd.Index]:
    """Return the values as samples × probes, with the samples' and probes' names."""
    if is_numeric(value):
        values, (probes, samples) = to_floats(value), dimnames(value)
    else:
        frame = _indexed(to_frame(value))
        if text := _not_numbers(frame):
            raise ValueError(
                f"This data frame is no table of betas: {listing(text)} hold no numbers."
            )
        values, samples = np.empty(frame.shape[::-1], np.float32), frame.columns
        for row, (_, column) in zip(values, frame.items(), strict=True):
            row[:] = column.to_numpy(np.float32, na_value=np.nan)
        probes = None if isinstance(frame.index, pd.RangeIndex) else frame.index
    if probes is None or samples is None:
        raise ValueError(
            f"This {value.describe()} lacks the names of its probes or samples. "
            "Set its rownames and colnames in R."
        )
    if _are_probes(samples) and not _are_probes(probes):
        values, probes, samples = values.T, samples, probes
    unknown = np.flatnonzero(np.isnan(values[:1]).all(axis=0))
    unknown = unknown[np.asarray(probes[unknown].str.fullmatch(_EMPTY_ROW), bool)]
    if len(empty := unknown[np.isnan(values[:, unknown]).all(axis=0)]):
        values, probes = np.delete(values, empty, axis=1), probes.delete(empty)
    return np.ascontiguousarray(values), samples, probes
