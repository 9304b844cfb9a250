"""Write plain values in R's binary serialisation format, for ``unserialize`` on this machine."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pybrainmix._robjects.value import NA_INTEGER, NA_REAL

_SYMBOL, _CELL, _STRING, _LOGICAL, _INTEGER, _DOUBLE = 1, 2, 9, 10, 13, 14
_CHARACTER, _LIST, _NIL = 16, 19, 254
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
_CHUNK = 1 << 17


def serialize(value: object, file: BinaryIO) -> None:
    """Write None, a mapping, a data frame, a vector or scalar, or a samples × probes array.

    The last becomes a matrix of probes × samples, which has the same layout.
    """
    file.write(b"B\n" + _words(2, 0x040100, 0x020300))  # the format, its writer, its oldest reader
    _item(value, file)


def _words(*numbers: int) -> bytes:
    return struct.pack(f"={len(numbers)}i", *numbers)


def _item(value: Any, file: BinaryIO) -> None:
    attrs: dict[str, object]
    if value is None:
        file.write(_words(_NIL))
    elif isinstance(value, pd.DataFrame):
        compact = pd.array([None, -len(value)], "Int32")
        rows = compact if isinstance(value.index, pd.RangeIndex) else value.index
        attrs = {"names": value.columns.astype(str), "class": "data.frame", "row.names": rows}
        _vector(_LIST, [column for _, column in value.items()], attrs, file)
    elif isinstance(value, Mapping):
        _vector(_LIST, [*value.values()], {"names": [str(name) for name in value]}, file)
    elif isinstance(value, np.ndarray) and value.ndim == 2:
        _vector(_DOUBLE, value.ravel(), {"dim": value.shape[::-1]}, file)
    else:
        column = pd.Series(value if pd.api.types.is_list_like(value) else [value])
        _vector(*_typed(column), file)


def _typed(column: pd.Series) -> tuple[int, Any, dict[str, object]]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy(np.int32)
        attrs = {"levels": column.cat.categories.astype(str), "class": "factor"}
        return _INTEGER, np.where(codes < 0, NA_INTEGER, codes + 1), attrs
    kind = column.dtype.kind
    if kind == "b" or (kind in "iu" and not (column.abs() >= 2**31).any()):
        whole = column.astype("Int32").to_numpy(np.int32, na_value=NA_INTEGER)
        return _LOGICAL if kind == "b" else _INTEGER, whole, {}
    if kind in "iuf":
        return _DOUBLE, column.to_numpy(float, na_value=np.nan), {}
    return _CHARACTER, column.to_numpy(object), {}


def _vector(kind: int, content: Any, attrs: Mapping[str, object], file: BinaryIO) -> None:
    flags = kind | _HAS_ATTRIBUTES * bool(attrs) | _IS_OBJECT * ("class" in attrs)
    file.write(_words(flags))
    if len(content) < 2**31:
        file.write(_words(len(content)))
    else:
        file.write(struct.pack("=iII", -1, *divmod(len(content), 2**32)))
    if kind == _LIST:
        for item in content:
            _item(item, file)
    elif kind == _CHARACTER:
        file.write(_strings(content))
    elif kind == _DOUBLE:
        for start in range(0, len(content), _CHUNK):
            part = content[start : start + _CHUNK].astype(float)
            part[np.isnan(part)] = NA_REAL
            file.write(part.data)
    else:
        file.write(content.data)
    for name, attribute in attrs.items():
        file.write(_words(_CELL | _HAS_TAG, _SYMBOL) + _strings([name]))
        _item(attribute, file)
    if attrs:
        file.write(_words(_NIL))


def _strings(values: Iterable[object]) -> bytes:
    """Put each string after its flags and length, without a Python call for each header."""
    items = np.asarray(values, object)
    missing = pd.isna(items)
    encoded = [*map(str.encode, map(str, np.where(missing, "", items)))]
    lengths = np.fromiter(map(len, encoded), np.int32, len(encoded))
    flags = np.where(missing, _STRING, _STRING | _UTF8)
    headers = np.column_stack([flags, np.where(missing, -1, lengths)]).astype(np.int32)
    return b"".join(
        chain.from_iterable(zip(headers.view("V8").ravel().tolist(), encoded, strict=True))
    )
