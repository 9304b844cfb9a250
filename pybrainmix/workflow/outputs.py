"""Tables as CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from isal import igzip
from pyarrow import compute
from pyarrow import csv as arrow_csv

from pybrainmix._core.compute import threads
from pybrainmix._core.files import atomic

_FORMULA = r"^([=+\-@\t\r])"
_CELLS_PER_PART, _FEWEST_ROWS = 500_000, 1000


def self_described(table: pd.DataFrame) -> pd.DataFrame:
    """Give a table of results, as columns, those of its `attrs` that a later reader must know."""
    stated, codes = table.copy(deep=False), np.zeros(len(table), np.int8)
    for name in ("model", "scale", "array", *["genome_build"] * ("chrom" in table)):
        if table.attrs.get(name):
            stated[name] = pd.Categorical.from_codes(codes, [table.attrs[name]])
    return stated


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table without its index, gzipped if the name ends in .gz.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    plain = table.copy(deep=False)
    plain.attrs = {}
    columns = pa.Table.from_pandas(plain, preserve_index=False, nthreads=1)
    names = _defused(pa.array(columns.column_names, pa.string())).to_pylist()
    safe = pa.table(
        [pa.chunked_array(map(_defused, c.chunks), c.type) for c in columns.columns], names
    )

    def encode(rows: slice) -> bytes:
        sink, options = (
            pa.BufferOutputStream(),
            arrow_csv.WriteOptions(include_header=not rows.start),
        )
        arrow_csv.write_csv(safe[rows], sink, options)
        text = sink.getvalue()
        return igzip.compress(text, 1, mtime=0) if path.suffix == ".gz" else text

    parts = threads.spans(max(len(table), 1), _CELLS_PER_PART // max(len(names), 1) + _FEWEST_ROWS)
    with atomic(path) as draft, draft.open("wb") as file:
        file.writelines(threads.in_threads(encode, parts, f"Writing {path.name}"))


def _defused(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        labels = _defused(column.dictionary)
        return pa.DictionaryArray.from_arrays(column.indices, labels, ordered=column.type.ordered)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return compute.replace_substring_regex(column, _FORMULA, r"'\1")
    return column
