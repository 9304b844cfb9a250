"""Tables from R in a form that h5ad can hold, and back to the types that R gave them."""

from __future__ import annotations

import json

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api import types

from pybrainmix._core import obs, provenance

EXACT_IN_DOUBLE = 2**53


def set_obs(adata: AnnData, table: pd.DataFrame) -> None:
    """Make a table from R the container's `obs`, noting the types that h5ad cannot hold."""
    adata.obs, changed = storable(table)
    provenance.update(adata, r_column_types=json.dumps(changed))


def with_storable_names(table: pd.DataFrame) -> pd.DataFrame:
    """Rename the columns whose names R allows and h5ad does not: empty, repeated, with a slash."""
    header = pd.DataFrame(columns=[name or "unnamed" for name in table.columns.astype(str)])
    return table.set_axis(obs.storable(header).columns, axis=1)


def storable(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table with times as ISO 8601 text, and the type of each column so changed."""
    table, changed = table.copy(), {}
    for name, column in table.items():
        if types.is_float_dtype(column):
            if _holds_identifiers(column):
                table[name] = column.astype("Int64" if column.hasnans else "int64")
        elif column.dtype.kind in "mM":
            changed[name] = _time_type(column)
            text = [None if time is pd.NaT else _iso(time) for time in column]
            table[name] = pd.Categorical(text)
        elif types.is_string_dtype(column.dtype) and column.isna().all():
            changed[name] = "character"
            table[name] = pd.Categorical(column, pd.Index([], dtype=str))
    return table, changed


def _holds_identifiers(column: pd.Series) -> bool:
    """R has only doubles for whole numbers beyond 32 bits, such as slide numbers."""
    values = column.dropna().to_numpy()
    size = np.abs(values).max(initial=0)
    return bool(2**31 <= size <= EXACT_IN_DOUBLE and (values == np.rint(values)).all())


def _time_type(column: pd.Series) -> str:
    if column.dtype.kind == "m":
        return "difftime"
    return "Date" if column.dt.tz is None else f"POSIXct {column.dt.tz}"


def _iso(time: pd.Timestamp | pd.Timedelta) -> str:
    if isinstance(time, pd.Timestamp) and time.tz is None:
        return str(time.isoformat().removesuffix("T00:00:00"))
    return str(time.isoformat())


def typed_obs(adata: AnnData) -> pd.DataFrame:
    """Undo `set_obs`, for the columns that still hold such text as it wrote."""
    changed = json.loads(provenance.info(adata).get("r_column_types", "{}"))
    table = adata.obs.copy()
    for name in table.columns.intersection(list(changed)):
        text = table[name].astype(object)
        if types.infer_dtype(text.dropna()) not in {"string", "empty"}:
            continue
        kind, _, zone = changed[name].partition(" ")
        if kind == "character":
            table[name] = text
            continue
        if kind == "difftime":
            times = pd.to_timedelta(text, errors="coerce")
        else:
            times = pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)
            times = times.dt.tz_convert(zone or None)
        if times.isna().equals(text.isna()):
            table[name] = times
    return table
