"""Reading a table of values, whichever way round it stands."""

import re
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from pybrainmix._core.compute.threads import for_each
from pybrainmix._core.container import once_each
from pybrainmix._core.delimited import (
    MAX_HELD_CELLS,
    MAX_HELD_COLUMNS,
    MAX_HELD_ROWS,
    Grid,
    Rows,
    width,
)
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.manifest.table import positions
from pybrainmix._core.messages import listing, message_of
from pybrainmix._core.obs import find, plain_name, storable
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._core.slides import ACCESSION, sentrix, with_slide_positions
from pybrainmix._core.text import past_limit
from pybrainmix._stats import Array
from pybrainmix.io import _geo
from pybrainmix.io._cells import decimal_mark, number, text_table, typed
from pybrainmix.io._table_body import Parser
from pybrainmix.io._table_columns import interpret
from pybrainmix.io._table_header import NO_NAME, full_header, header_rows
from pybrainmix.io._table_names import PROBE, PROBE_IDS

MAX_COLUMNS = 250_000
_SAMPLE_NAMES = ("basename", "sample", "samplename", "sampleid", "id")
_SUMMARY = re.compile(r"(totals?|sum|mean|average|median):?", re.IGNORECASE)


class Contents(NamedTuple):
    """Samples × probes matrices by quantity, with what is known of the samples and probes."""

    matrices: dict[str, Array]
    obs: pd.DataFrame
    var: pd.DataFrame
    genome_build: str = UNKNOWN


def read_contents(grid: Grid) -> Contents:
    """Read the table that `locate_values` found."""
    return _by_sample(grid) if _samples_in_rows(grid) else _by_probe(grid)


def _samples_in_rows(grid: Grid) -> bool:
    """Go by the probes' names, of which a sample called CG1 is not one; else by the samples'."""
    across = [name for name in grid.header[:1000] if PROBE.fullmatch(name)]
    down = [cell for cell in grid.first[0][:1000] if PROBE.fullmatch(cell)]
    if across or down:
        return max(map(len, across), default=0) > max(map(len, down), default=0)
    return all(sentrix(row[0]) or ACCESSION.match(row[0]) for row in grid.first)


def _parser(grid: Grid, header: list[str], text: list[int], numeric: Array) -> Parser:
    some = numeric[:5000].tolist()
    mark = decimal_mark((r[i] for r in grid.first for i in some if i < len(r)), grid.source.path)
    return Parser(grid, header, np.array(text), numeric, mark)


def _by_probe(grid: Grid) -> Contents:
    path, (header, upper) = grid.source.path, header_rows(grid)
    if width(header) > MAX_COLUMNS:
        raise past_limit(path, f"has over {MAX_COLUMNS:,} columns that are not probes")
    columns = interpret(header[:MAX_COLUMNS], upper[0] if upper else [], grid.first, path)
    numeric = sorted(i for found in columns.quantities.values() for i in found.values())
    text, chunks = _parser(grid, header, list(columns.text.values()), np.array(numeric)).read()
    cells = dict(zip(columns.text, text.T, strict=True))
    empty = np.concatenate([np.zeros(0, bool), *(np.isnan(c).all(axis=1) for c in chunks)])
    var, kept = _probes(cells, empty, path)

    names, place = list(columns.samples), {column: i for i, column in enumerate(numeric)}
    matrices = {q: np.empty((len(names), len(var)), np.float32) for q in columns.quantities}
    taken = {
        quantity: np.array([place.get(found.get(name, -1), -1) for name in names])
        for quantity, found in columns.quantities.items()
    }
    wanted = np.split(kept, np.cumsum([len(chunk) for chunk in chunks]))
    ends = [0, *accumulate(int(rows.sum()) for rows in wanted)]

    def fill(i: int) -> None:
        chunk, chunks[i] = chunks[i] if wanted[i].all() else chunks[i][wanted[i]], np.empty(0)
        for quantity, matrix in matrices.items():
            matrix[:, ends[i] : ends[i + 1]] = chunk.T[taken[quantity]]

    for_each(fill, range(len(chunks)), "Arranging the table")
    for quantity, matrix in matrices.items():
        matrix[taken[quantity] < 0] = np.nan
    build = _build(cells["build"]) if "build" in cells else UNKNOWN
    return Contents(matrices, _described(grid, upper, columns.samples), var, build)


def _described(grid: Grid, upper: Rows, samples: dict[str, int]) -> pd.DataFrame:
    """Return what the rows above the header say of the samples: GEO's metadata, or other names."""
    names, path = list(samples), grid.source.path
    if _geo.is_series(grid.above):
        return with_slide_positions(storable(_geo.samples(grid.above, path).reindex(names)))
    upper = [row for row in upper if [row[i] for i in samples.values()] != names]
    header = [_upper_name(row[0], [row[i] for i in samples.values()]) for row in upper]
    rows = [[row[i] for row in upper] for i in samples.values()]
    table = typed(text_table(header, rows, path).set_axis(names), path, may_repeat=True)
    everything = (" ".join([*row, name]) for row, name in zip(rows, names, strict=True))
    return with_slide_positions(table, everything)


def _upper_name(first: str, cells: list[str]) -> str:
    coded = all(sentrix(cell) or ACCESSION.search(cell) for cell in cells)
    return "alias" if coded or plain_name(first) in ("", "hybridizationref", *PROBE_IDS) else first


def _build(cells: Array) -> str:
    """Read 37, GRCh37 or hg19 as hg19. A few probes of the 450K array state another build."""
    usual = next((cell for cell, _ in Counter(cells.tolist()).most_common() if cell), "")
    return build_named_in(f"GRCh{usual}")


def _probes(cells: dict[str, Array], empty: Array, path: Path) -> tuple[pd.DataFrame, Array]:
    """Return `var`, and which rows make it: not totals, nor empty ones unless they name a probe."""
    names = cells["name"] if "name" in cells else cells["chrom"] + ":" + cells["pos"]
    kept = ~empty
    kept[empty] = _are_probes(names[empty])
    kept &= ~_are_totals(names)
    if not kept.any():
        raise ValueError(f"{path} has a header but no values.")
    var = pd.DataFrame(index=_probe_names(names[kept]))
    if "pos" in cells:
        pos = pd.Series([_position(cell, path) for cell in cells["pos"][kept]])
        var = positions(pd.Series(cells["chrom"][kept]), pos).set_axis(var.index)
        if "name" not in cells:
            places = var["chrom"].astype(str) + ":" + var["pos"].astype(str)
            var.index = var.index.where(var["pos"].isna(), places.to_numpy())
    if len(unnamed := np.flatnonzero(var.index == "")):
        raise ValueError(f"{path}: row {listing(unnamed + 1)} has values but no probe name.")
    return var, kept


def _are_totals(names: Array) -> Array:
    """Tell which of the last rows sum up the others."""
    totals = np.zeros(len(names), bool)
    totals[-5:] = [bool(_SUMMARY.fullmatch(name)) for name in names[-5:]]
    return totals


def _position(cell: str, path: Path) -> float:
    value = float(cell) if cell.isdecimal() else number(cell, mark="")
    if value is None or value % 1 > 0 or abs(value) > 2**53:
        raise ValueError(f"{path}: the position {cell[:50]!r} is not a whole number of bases.")
    return value


def _are_probes(names: Array | list[str]) -> Array:
    found = pc.match_substring_regex(pa.array(names, pa.string()), f"(?i)^{PROBE.pattern}$")
    return np.array(found, bool)


def _probe_names(names: Array) -> pd.Index:
    """Undo the capitals that a spreadsheet may have given to cg, ch and rs."""
    capitals = np.flatnonzero(names < "a")
    for i in capitals[_are_probes(names[capitals])]:
        names[i] = names[i][:2].lower() + names[i][2:]
    return pd.Index(names, str)


def _by_sample(grid: Grid) -> Contents:
    """Read a table with a row for each sample. Columns that are not probes describe the samples."""
    path, header = grid.source.path, full_header(grid)
    is_probe = _are_probes(header)
    if not is_probe.any():
        first = grid.first[0][1 : width(header)]
        is_probe[1 : len(first) + 1] = [number(cell) is not None for cell in first]
    # R calls NA the probes that it could not find.
    others = np.flatnonzero(~is_probe[: width(header)]).tolist()
    text = [i for i in others if not header[i] or not NO_NAME.fullmatch(header[i])]
    if not text:
        raise ValueError(f"{path} has probes in its columns, but no column of sample names.")
    if not is_probe.any():
        raise ValueError(f"{path} has samples in its rows, but no columns of betas.")
    if len(text) > MAX_HELD_COLUMNS:
        raise past_limit(path, f"has over {MAX_HELD_COLUMNS:,} columns that are not probes")
    max_rows = min(MAX_HELD_ROWS, MAX_HELD_CELLS // len(text))
    cells, chunks = _parser(grid, header, text, np.flatnonzero(is_probe)).read(max_rows)
    values = np.concatenate([np.empty((0, is_probe.sum()), np.float32), *chunks])
    # A remark fills its row's first cell alone.
    kept = (cells[:, 1:] != "").any(axis=1) | ~np.isnan(np.fmax.reduce(values, axis=1))
    kept &= ~_are_totals(cells[:, 0])
    if not kept.any():
        raise ValueError(f"{path} has a header but no values.")
    cells, values = cells[kept], values if kept.all() else values[kept]
    table = text_table([header[i] for i in text], cells.tolist(), path)
    key = _sample_column(table)
    if len(unnamed := np.flatnonzero(cells[:, key] == "")):
        raise ValueError(f"{path}: row {listing(unnamed + 1)} has values but no sample name.")
    obs = typed(table.iloc[:, np.arange(len(text)) != key], path).set_axis(cells[:, key])
    try:
        rows = once_each("sample", obs, [values])
    except ValueError as error:
        raise ValueError(f"{path}: " + message_of(error)) from error
    var = pd.DataFrame(index=_probe_names(np.array(header, object)[is_probe]))
    values = values if len(rows) == len(obs) else values[rows]
    return Contents({"values": values}, with_slide_positions(obs.iloc[rows]), var)


def _sample_column(table: pd.DataFrame) -> int:
    """Take a column that is called so, or else the first that does more than number the rows."""
    names = list(table.columns)
    numbers = [[str(n + first) for n in range(len(table))] for first in (0, 1)]
    naming = [i for i in range(len(names)) if table.iloc[:, i].tolist() not in numbers] or [0]
    called = find(names, _SAMPLE_NAMES)
    return names.index(called) if called and names[naming[0]] else naming[0]
