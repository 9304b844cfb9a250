"""Finding a table of values in its file, and reading it whichever way round it stands."""

import re
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pybrainmix._core.compute.threads import for_each
from pybrainmix._core.manifest.table import positions
from pybrainmix._core.messages import listing
from pybrainmix._core.obs import find
from pybrainmix._core.slides import sentrix, with_slide_positions
from pybrainmix._stats import Array
from pybrainmix.io._cells import MISSING, decimal_mark, is_number, number, text_table, typed
from pybrainmix.io._table_body import Parser
from pybrainmix.io._table_columns import FRACTION, PROBE, interpret
from pybrainmix.io._table_samples import geo_samples
from pybrainmix.io._text import Grid, Rows, is_marker, locate, width

_NO_NAME = re.compile(r"|NA(\.\d+)?|nan", re.IGNORECASE)
_SAMPLE_NAMES = ("basename", "sample", "samplename", "sampleid", "id")
_SUMMARY = re.compile(r"(totals?|sum|mean|average|median):?", re.IGNORECASE)


class Contents(NamedTuple):
    """Samples × probes matrices by quantity, with what is known of the samples and probes."""

    matrices: dict[str, Array]
    obs: pd.DataFrame
    var: pd.DataFrame


def read_contents(grid: Grid) -> Contents:
    """Read the table that `locate_values` found."""
    return _by_sample(grid) if _samples_in_rows(grid) else _by_probe(grid)


def _find_header(rows: Rows) -> int | None:
    """Find the first row that is about as wide as the values, and has values right below it."""
    start = next(
        (i + 1 for i, row in enumerate(rows) if is_marker(row) and row[0].lower() != "[header]"), 0
    )
    end = next((i for i in range(start + 1, len(rows)) if is_marker(rows[i])), len(rows))
    data = {i for i in range(start, end) if _holds_values(rows[i])}
    if not data:
        # GEO often leaves the table empty, which deserves a message of its own.
        return start if 0 < start < len(rows) and width(rows[start]) > 1 else None
    usual = int(np.median([width(rows[i]) for i in sorted(data)[-20:]]))
    for i in range(start, max(data)):
        below = next((j for j in range(i + 1, end) if not rows[j][0].startswith("#")), end)
        if below not in data or rows[i][0].startswith("!"):
            continue
        # R's header is one cell short. So may a title be, above samples that are numbered.
        numbered = all(map(str.isdecimal, rows[below][1:])) and not PROBE.fullmatch(rows[below][0])
        if width(rows[i]) >= usual or (width(rows[i]) == usual - 1 and not numbered):
            return i
    return None


def _holds_values(row: list[str]) -> bool:
    cells = row[1:200]
    empty = len(cells) > 0 and all(cell.lower() in MISSING for cell in cells)
    named = bool(PROBE.fullmatch(row[0])) or (empty and bool(_NO_NAME.fullmatch(row[0])))
    return any(map(is_number, cells)) or (empty and named)


def _samples_in_rows(grid: Grid) -> bool:
    """Go by the probes' names, of which a sample called CG1 is not one; else by the samples'."""
    across = [name for name in grid.header[:1000] if PROBE.fullmatch(name)]
    down = [cell for cell in grid.first[0][:1000] if PROBE.fullmatch(cell)]
    if across or down:
        return max(map(len, across), default=0) > max(map(len, down), default=0)
    return all(sentrix(row[0]) or row[0].startswith("GSM") for row in grid.first)


def locate_values(path: Path) -> Grid:
    """Find the table, or say why the file has none."""
    grid = locate(path, _find_header)
    if grid is None:
        raise ValueError(
            f"{path} is not a table of betas or signals: it has no header with numbers below it."
        )
    if not grid.first:
        raise ValueError(
            f"{path} has a header but no values. GEO leaves a series matrix empty where the "
            "values are in a supplementary file: read that file."
        )
    first, *others = grid.header[:200]
    if any(map(FRACTION.fullmatch, others)) or (
        PROBE.fullmatch(first) and any(map(is_number, others))
    ):
        raise ValueError(f"{path} has no header row. Add one that names the samples.")
    return grid


def _header(grid: Grid) -> list[str]:
    """Return a name for every column. R's write.table gives none to that of the row names."""
    longer = sum(width(row) == len(grid.header) + 1 for row in grid.first)
    return ["", *grid.header] if 2 * longer > len(grid.first) else grid.header


def _parser(grid: Grid, header: list[str], text: list[int], numeric: list[int]) -> Parser:
    cells = (row[i] for row in grid.first for i in numeric if i < len(row))
    return Parser(grid, header, text, numeric, decimal_mark(cells, grid.source.path))


def _by_probe(grid: Grid) -> Contents:
    path, header = grid.source.path, _header(grid)
    columns = interpret(header, grid.first, path)
    labels = {"name": columns.name, "chrom": columns.chrom, "pos": columns.pos}
    text = {key: i for key, i in labels.items() if i is not None}
    numeric = [i for found in columns.quantities.values() for i in found.values()]
    chunks = list(_parser(grid, header, list(text.values()), numeric).chunks())
    cells = {key: [*chain(*(c.text[i] for c in chunks))] for i, key in enumerate(text)}
    empty = np.concatenate([np.isnan(chunk.numbers).all(axis=0) for chunk in chunks])
    var, kept = _probes(cells, empty, path)

    names, row_of = columns.samples, {column: row for row, column in enumerate(numeric)}
    matrices = {q: np.empty((len(names), len(var)), np.float32) for q in columns.quantities}
    wanted = slice(None) if kept.all() else kept

    def fill(i: int) -> None:
        for quantity, found in columns.quantities.items():
            if names[i] in found:
                row = row_of[found[names[i]]]
                matrices[quantity][i] = np.concatenate([c.numbers[row] for c in chunks])[wanted]
            else:
                matrices[quantity][i] = np.nan

    for_each(fill, range(len(names)), "Arranging the table")
    return Contents(matrices, geo_samples(grid.above, names, path), var)


def _probes(cells: dict[str, list[str]], empty: Array, path: Path) -> tuple[pd.DataFrame, Array]:
    """Return `var`, and which rows make it: not totals, nor empty ones unless they name a probe."""
    names = cells.get("name") or [f"{c}:{p}" for c, p in zip(*cells.values(), strict=True)]
    kept = ~empty
    kept[empty] = [bool(PROBE.fullmatch(names[i])) for i in np.flatnonzero(empty)]
    for i in range(max(len(names) - 5, 0), len(names)):
        kept[i] &= not _SUMMARY.fullmatch(names[i])
    var = pd.DataFrame(index=_probe_names(names))
    if "pos" in cells:
        pos = pd.Series([_position(cell, path) for cell in cells["pos"]])
        var = positions(pd.Series(cells["chrom"]), pos).set_axis(var.index)
        if "name" not in cells:
            places = var["chrom"].astype(str) + ":" + var["pos"].astype(str)
            var.index = var.index.where(var["pos"].isna(), places.to_numpy())
    var = var if kept.all() else var[kept]
    if len(unnamed := np.flatnonzero(var.index.isin(["", "NA"]))):
        raise ValueError(f"{path}: row {listing(unnamed + 1)} has values but no probe name.")
    if var.index.empty:
        raise ValueError(f"{path} has a header but no values.")
    return var, kept


def _position(cell: str, path: Path) -> float:
    value = int(cell) if cell.isdecimal() else number(cell, mark="")
    if value is None or value % 1 > 0:
        raise ValueError(f"{path}: the position {cell!r} is not a whole number.")
    return float(value)


def _probe_names(names: list[str]) -> pd.Index:
    """Undo the capitals that a spreadsheet may have given to cg, ch and rs."""
    return pd.Index([n[:2].lower() + n[2:] if n < "a" and PROBE.fullmatch(n) else n for n in names])


def _by_sample(grid: Grid) -> Contents:
    """Read a table with a row for each sample. Columns that are not probes describe the samples."""
    path, header = grid.source.path, _header(grid)
    is_probe = [bool(PROBE.fullmatch(name)) for name in header]
    if not any(is_probe):
        cells = enumerate(grid.first[0][: width(header)])
        is_probe = [i > 0 and number(cell) is not None for i, cell in cells]
    numeric = np.flatnonzero(is_probe).tolist()
    # R calls NA the probes that it could not find.
    others = np.flatnonzero(np.logical_not(is_probe)).tolist()
    text = [i for i in others if not header[i] or not _NO_NAME.fullmatch(header[i])]
    if not text:
        raise ValueError(f"{path} has probes in its columns, but no column of sample names.")
    parser = _parser(grid, header, text, numeric)
    rows, values = parser.parse_rows(row for row in grid.rows() if width(row) > 1)
    table = text_table([header[i] for i in text], rows, path)
    key = _sample_column(table)
    rest = table.iloc[:, [i for i in range(len(text)) if i != key]]
    obs = typed(rest, path).set_axis([row[key] for row in rows])
    var = pd.DataFrame(index=_probe_names([header[i] for i in numeric]))
    return Contents({"values": values}, with_slide_positions(obs), var)


def _sample_column(table: pd.DataFrame) -> int:
    """Take a column that is called so, or else the first that does more than number the rows."""
    names = list(table.columns)
    numbers = [[str(n + first) for n in range(len(table))] for first in (0, 1)]
    naming = [i for i in range(len(names)) if table.iloc[:, i].tolist() not in numbers] or [0]
    called = find(names, _SAMPLE_NAMES)
    return names.index(called) if called and names[naming[0]] else naming[0]
