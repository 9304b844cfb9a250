"""R's vectors, matrices, data frames and lists as NumPy and pandas values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from pybrainmix._robjects.value import NA_INTEGER, RValue

_ATOMIC = {"logical", "integer", "double", "complex", "character", "raw"}
_CLOCK = {"year": "year", "month": "mon", "day": "mday", "h": "hour", "m": "min", "s": "sec"}
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def to_python(value: RValue) -> object:
    """Give the nearest plain value.

    Data frames and matrices with names become DataFrames, named vectors Series, other
    vectors arrays, and lists dicts or lists. What has no plain form stays an `RValue`.
    """
    if not value:
        return None
    if is_frame(value):
        return to_frame(value)
    if "GRanges" in value.classes:
        ranges, extra = ranges_to_frame(value), to_frame(value.slot("elementMetadata"))
        table = pd.concat([ranges, extra.set_axis(ranges.index)], axis=1)
        table.attrs = ranges.attrs
        return table
    if is_plain_list(value):
        return as_collection(value, [to_python(item) for item in value.data])
    if not _is_vector(value):
        return value
    if len(value.shape) == 2 and value.slot("dimnames"):
        rows, columns = dimnames(value)
        return pd.DataFrame(dict(enumerate(_matrix_columns(value))), rows).set_axis(
            pd.RangeIndex(value.shape[1]) if columns is None else columns, axis=1
        )
    vector = to_vector(value)
    if value.shape:
        return np.asarray(vector).reshape(value.shape, order="F")
    named = value.type in _ATOMIC and value.slot("names")
    return pd.Series(vector, value.text("names")) if named else vector


def is_plain_list(value: RValue) -> bool:
    """Tell whether the value is a list, other than a data frame or times."""
    return value.type == "list" and not is_frame(value) and not _is_vector(value)


def as_collection(value: RValue, items: list[object]) -> dict[str, object] | list[object]:
    """Give a list's converted elements as a dict, if each has a name of its own."""
    names = value.text("names")
    return dict(zip(names, items, strict=True)) if len(set(names)) == len(items) else items


def _is_vector(value: RValue) -> bool:
    return value.type in _ATOMIC or bool({"Rle", "POSIXlt"} & {*value.classes})


def to_vector(value: RValue) -> Any:
    """Give an array that keeps the vector's type and its missing values."""
    classes = value.classes
    if "Rle" in classes:
        return to_vector(value.slot("values")).repeat(to_vector(value.slot("lengths")))
    if "POSIXlt" in classes:  # what strptime returns: the parts of a time on the wall clock
        parts = {ours: to_floats(value.members()[theirs], float) for ours, theirs in _CLOCK.items()}
        parts["year"] += 1900
        parts["month"] += 1
        return pd.to_datetime(pd.DataFrame(parts)).array
    data = value.data.astype(value.data.dtype.newbyteorder("="))
    if "factor" in classes:
        return _categorical(data, value.slot("levels").data, ordered="ordered" in classes)
    if "Date" in classes:
        return (np.floor(to_floats(value, float)) * _SECONDS["days"]).astype("datetime64[s]")
    if "POSIXct" in classes:
        instants = pd.DatetimeIndex(_microseconds(to_floats(value, float)).astype("datetime64[us]"))
        zone = "".join(value.text("tzone")[:1]) or "UTC"
        return instants.tz_localize("UTC").tz_convert(zone).array
    if "difftime" in classes:
        seconds = to_floats(value, float) * _SECONDS[value.text("units")[0]]
        return _microseconds(seconds).astype("timedelta64[us]")
    if "integer64" in classes:
        whole = data.view(np.int64)
        return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
    if value.type == "double":
        return to_floats(value, float).ravel()
    if value.type in {"integer", "logical"}:
        missing = data == NA_INTEGER
        if value.type == "logical":
            return pd.arrays.BooleanArray(data != 0, missing) if missing.any() else data != 0
        return pd.arrays.IntegerArray(data, missing) if missing.any() else data
    return data


def _microseconds(seconds: NDArray[Any]) -> NDArray[Any]:
    # Scaled apart, since the product of the whole would be rounded twice.
    fraction, whole = np.modf(seconds)
    return whole * 1e6 + np.rint(fraction * 1e6)


def _categorical(codes: NDArray[Any], levels: NDArray[Any], *, ordered: bool) -> Any:
    # A level may itself be NA, or repeated, in R; neither is allowed in pandas.
    renumbered, categories = pd.factorize(levels)
    lookup = np.concatenate([[-1], renumbered])
    return pd.Categorical.from_codes(lookup[np.maximum(codes, 0)], pd.Index(categories), ordered)


def to_floats(value: RValue, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Copy numbers, once, with NaN for NA. An R matrix comes out transposed, in C order."""
    if value.data.dtype == dtype == np.float32:  # read from a file for this very purpose
        return value.data.reshape(value.shape[::-1] or -1)
    with np.errstate(invalid="ignore", over="ignore"):  # R's NA signals; arithmetic quiets it
        floats: NDArray[Any] = np.multiply(value.data, 1, dtype=dtype)
    if value.type != "double":
        floats[value.data == NA_INTEGER] = np.nan
    return floats.reshape(value.shape[::-1] or -1)


def dimnames(matrix: RValue) -> tuple[pd.Index[str] | None, pd.Index[str] | None]:
    """Give a matrix's row and column names; None where it has none."""
    names = matrix.slot("dimnames")
    return (to_index(names.data[0]), to_index(names.data[1])) if names else (None, None)


def to_index(names: RValue) -> pd.Index[str] | None:
    """Give a character vector as an index; None for anything else."""
    if names.type != "character":
        return None
    complete = pd.api.types.infer_dtype(names.data, skipna=False) == "string"
    return pd.Index(names.data if complete else names.text(), copy=True)


def is_frame(value: RValue) -> bool:
    """Tell whether `to_frame` can convert the value."""
    return bool({"data.frame", "DataFrame", "DFrame", "AnnotatedDataFrame"} & {*value.classes})


def to_frame(value: RValue) -> pd.DataFrame:
    """Convert a data frame of base R, S4Vectors or Biobase.

    Nested frames and matrices are spread over ``outer.inner`` columns, as R prints
    them. Lists of vectors become text joined by semicolons.
    """
    if "AnnotatedDataFrame" in value.classes:
        return to_frame(value.slot("data"))
    pairs = list(_columns(value))
    frame = pd.DataFrame({i: column for i, (_, column) in enumerate(pairs)}, _row_names(value))
    return frame.set_axis(pd.Index([name for name, _ in pairs], dtype=str), axis=1)


def ranges_to_frame(ranges: RValue) -> pd.DataFrame:
    """Give a GRanges' `chrom`, `start` and `end`, with `attrs["genome_build"]` if it states one."""
    start, width = (to_vector(ranges.slot("ranges", name)) for name in ("start", "width"))
    columns = {
        "chrom": to_vector(ranges.slot("seqnames")),
        "start": start,
        "end": start + width - 1,
    }
    table = pd.DataFrame(columns, to_index(ranges.slot("ranges", "NAMES")))
    builds = set(ranges.text("seqinfo", "genome")) - {"NA"}
    if len(builds) == 1:
        table.attrs["genome_build"] = builds.pop()
    return table


def _row_names(frame: RValue) -> pd.Index[Any]:
    names = frame.slot("rownames" if frame.type == "S4" else "row.names")
    if names.type == "character":
        return pd.Index(names.text())
    if not names:
        return pd.RangeIndex(int(frame.slot("nrows").data[0]) if frame.type == "S4" else 0)
    compact = len(names.data) == 2 and names.data[0] == NA_INTEGER
    return pd.RangeIndex(abs(int(names.data[1])) if compact else len(names.data))


def _columns(frame: RValue) -> Iterator[tuple[str, Any]]:
    content = frame.slot("listData") if frame.type == "S4" else frame
    for name, column in zip(content.text("names"), content.data, strict=True):
        if is_frame(column):
            yield from ((f"{name}.{inner}", values) for inner, values in _columns(column))
        elif len(column.shape) == 2 and column.shape[1] != 1:
            labels = dimnames(column)[1]
            for i, values in enumerate(_matrix_columns(column)):
                yield f"{name}.{i + 1 if labels is None else labels[i]}", values
        elif _is_vector(column):
            yield name, to_vector(column)
        elif column.type == "list":
            yield name, np.array([_joined(cell) for cell in column.data], object)
        else:
            yield name, np.full(len(_row_names(frame)), f"<{column.describe()}>", object)


def _matrix_columns(matrix: RValue) -> list[Any]:
    (rows, columns), values = matrix.shape, to_vector(matrix)
    return [values[i * rows : (i + 1) * rows] for i in range(columns)]


def _joined(cell: RValue) -> str | None:
    if cell.type not in _ATOMIC:
        return f"<{cell.describe()}>" if cell else None
    return ";".join(str(item) for item in to_vector(cell) if not pd.isna(item)) or None
