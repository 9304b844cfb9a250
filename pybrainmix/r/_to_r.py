"""Python values as R values, keeping types, names and missing values."""

import datetime
import os
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from pybrainmix._core.compute.threads import in_threads, spans
from pybrainmix._robjects.columns import EXACT_IN_DOUBLE
from pybrainmix._robjects.value import NA_INTEGER, NA_REAL
from pybrainmix._stats import Array
from pybrainmix.r._session import Sexp, base, helpers, rinterface, view

_BLOCK_VALUES = 1 << 20


def to_r(value: object) -> Sexp:
    """Convert a value. Lists of scalars become vectors, and dicts named lists."""
    if isinstance(value, rinterface().Sexp):
        return value
    if value is None:
        return rinterface().NULL
    if isinstance(value, pd.DataFrame):
        return _data_frame(value)
    if isinstance(value, Mapping):
        return r_list(value.values(), value)
    if isinstance(value, pd.Series):
        named = not isinstance(value.index, pd.RangeIndex)
        return _with(vector(value), names=_strings(value.index)) if named else vector(value)
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return _with(vector(value.ravel("F")), dim=vector(value.shape))
    if isinstance(value, list | tuple) and not (value and all(map(_is_scalar, value))):
        return r_list(value)
    if _is_scalar(value):
        return vector([value])
    if types.is_list_like(value):
        return vector(value)
    raise ValueError(f"Cannot pass a {type(value).__name__} to R.")


def _is_scalar(value: object) -> bool:
    return types.is_scalar(value) or isinstance(value, os.PathLike)


def r_list(values: Iterable[object], names: Iterable[object] | None = None) -> Sexp:
    """Make an R list."""
    items = rinterface().ListSexpVector([to_r(value) for value in values])
    return items if names is None else _with(items, names=_strings(names))


def vector(values: Any) -> Sexp:
    """Make an R vector, of the type that holds these values exactly."""
    column = pd.Series(values, dtype=object if isinstance(values, list | tuple) else None)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy(np.int32)
        classes = ["ordered", "factor"] if column.cat.ordered else ["factor"]
        factor = _filled("integer", np.where(codes < 0, NA_INTEGER, codes + 1))
        return _with(factor, _strings(classes), levels=_strings(column.cat.categories))
    if column.dtype == object:
        column = _inferred(column)
    kind = column.dtype.kind
    if kind == "b":
        return _filled("logical", column.astype("Int32").to_numpy(np.int32, na_value=NA_INTEGER))
    if kind in "iu":
        return _integers(column)
    if kind == "f":
        return _doubles(column)
    if kind in "mM":
        return _times(column)
    return _strings(column)


def _inferred(column: pd.Series) -> pd.Series:
    """Give Python objects a dtype; what is left as objects becomes text."""
    kind = types.infer_dtype(column.dropna())
    if kind in {"date", "datetime"}:
        return pd.to_datetime(column)
    dtypes = {"boolean": "boolean", "floating": "Float64", "mixed-integer-float": "Float64"}
    if kind == "integer" and column.dropna().abs().max() < 2**63:
        return column.astype("Int64")
    return column.where(column.notna(), None).astype(dtypes.get(kind, object))


def _integers(column: pd.Series) -> Sexp:
    present = column.dropna()
    size = max(int(present.max()), -int(present.min())) if len(present) else 0
    if size < 2**31:
        return _filled("integer", column.astype("Int32").to_numpy(np.int32, na_value=NA_INTEGER))
    return _doubles(column) if size <= EXACT_IN_DOUBLE else _strings(column.astype(object))


def _doubles(column: pd.Series) -> Sexp:
    values = column.to_numpy(np.float64, na_value=np.nan)
    return _filled("double", np.where(np.isnan(values), NA_REAL, values))


def _times(column: pd.Series) -> Sexp:
    column, second = column.dt.as_unit("us"), np.timedelta64(1, "s")  # all that a double holds
    if column.dtype.kind == "m":
        seconds = _doubles(pd.Series(column.to_numpy() / second))
        return _with(seconds, _strings(["difftime"]), units=_strings(["secs"]))
    zone = column.dt.tz
    utc = column if zone is None else column.dt.tz_convert(None)
    elapsed = pd.Series((utc.to_numpy() - np.datetime64(0, "s")) / second)
    if zone is None and (elapsed.dropna() % 86400 == 0).all():
        return _with(_doubles(elapsed / 86400), _strings(["Date"]))
    # R knows zones by name; a bare offset is shown as UTC, at the same instant.
    name = "UTC" if zone is None or isinstance(zone, datetime.timezone) else str(zone)
    return _with(_doubles(elapsed), _strings(["POSIXct", "POSIXt"]), tzone=_strings([name]))


def _strings(values: Iterable[object]) -> Sexp:
    items = values.to_numpy(object) if isinstance(values, pd.Index | pd.Series) else [*values]
    missing = np.empty(0, int)
    try:
        joined = "\0".join(items)  # type: ignore[arg-type]
    except TypeError:  # not all are text, or some are missing
        missing = np.flatnonzero(pd.isna(pd.Series(items, dtype=object)))
        joined = "\0".join(map(str, items))
    if joined.count("\0") > max(len(items) - 1, 0):
        raise ValueError("R's strings cannot hold the NUL character. Remove it from the text.")
    packed = _filled("raw", np.frombuffer(joined.encode() + b"\0", np.uint8))
    return helpers()["unpack_strings"](packed, len(items), _filled("integer", missing + 1))


def _data_frame(table: pd.DataFrame) -> Sexp:
    if isinstance(table.index, pd.RangeIndex):
        rows = _filled("integer", np.arange(1, len(table) + 1))
    else:
        rows = _strings(table.index if table.index.is_unique else range(1, len(table) + 1))
    columns = r_list((vector(column) for _, column in table.items()), table.columns)
    return _with(columns, _strings(["data.frame"]), **{"row.names": rows})


def _allocate(mode: str, length: int) -> tuple[Sexp, Array]:
    """Return a new R vector and a view of it."""
    sexp = base("vector")(mode, float(length))
    return sexp, view(sexp)


def _filled(mode: str, values: Array) -> Sexp:
    sexp, memory = _allocate(mode, len(values))
    memory[:] = values
    return sexp


def _with(sexp: Sexp, classes: Sexp = None, **attributes: Sexp) -> Sexp:
    """Set attributes. The class comes last, so that R dispatches on nothing half-made."""
    for name, value in (attributes | ({} if classes is None else {"class": classes})).items():
        sexp = base("attr<-")(sexp, name, value)
    return sexp


def names(probes: pd.Index | None, samples: pd.Index) -> Sexp:
    """Make the dimnames of `matrix`, which several matrices can share."""
    return r_list([None if probes is None else _strings(probes), _strings(samples)])


def matrix(values: Array, dimnames: Sexp = None) -> Sexp:
    """Copy a samples × probes array, once, into an R matrix of probes × samples.

    The two have the same layout in memory. NaN becomes NA.
    """
    sexp, memory = _allocate(
        "integer" if np.can_cast(values.dtype, np.int32) else "double", values.size
    )
    target = memory.reshape(values.shape)

    def copy(rows: slice) -> None:
        target[rows] = block = values[rows]
        if block.dtype.kind == "f" and np.isnan(block.max(initial=0)):
            target[rows][np.isnan(block)] = NA_REAL

    parts = spans(len(values), max(1, _BLOCK_VALUES // max(1, values.shape[1])))
    deque(in_threads(copy, parts, "Copying to R"), maxlen=0)
    # Set directly, because R would copy the matrix to set them.
    sexp.do_slot_assign("dim", vector(values.shape[::-1]))
    if dimnames is not None:
        sexp.do_slot_assign("dimnames", dimnames)
    return sexp
