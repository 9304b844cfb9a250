"""Finding a table of values in its file: its header, and any rows of names above that."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from pybrainmix._core.delimited import Grid, Rows, is_marker, locate, width
from pybrainmix.io._cells import MISSING, is_number
from pybrainmix.io._table_columns import FRACTION
from pybrainmix.io._table_names import PROBE, label

NO_NAME = re.compile(r"|NA(\.\d+)?|nan", re.IGNORECASE)


def locate_values(path: Path, encoding: str) -> Grid:
    """Find the table, or say why the file has none."""
    grid = locate(path, _find_header, encoding)
    if grid is None:
        raise ValueError(
            f"{path} is not a table of betas or signals: it has no header with numbers below it."
        )
    if not grid.first:
        raise ValueError(
            f"{path} has a header but no values. GEO leaves a series matrix empty where the values "
            "are in a supplementary file: read that file, with this one as its table of samples."
        )
    first, *others = grid.header[:200]
    starts_with_probe = PROBE.fullmatch(first) and _holds_values(grid.header)
    if starts_with_probe and max(map(width, [grid.header, *grid.first])) == 2:
        # One sample needs no header, and the GDC's files have none.
        rows = [grid.header, *grid.first]
        return replace(grid, header=["ID_REF", "Beta"], first=rows, start=grid.header_start)
    if starts_with_probe or any(map(FRACTION.fullmatch, others)):
        raise ValueError(f"{path} has no header row. Add one that names the samples.")
    return grid


def _find_header(rows: Rows) -> int | None:
    """Find the first row that is about as wide as the values, and has values right below it."""
    start = next(
        (i + 1 for i, row in enumerate(rows) if is_marker(row) and row[0].lower() != "[header]"), 0
    )
    end = next((i for i in range(start + 1, len(rows)) if is_marker(rows[i])), len(rows))
    data = {
        i for i in range(start, end) if not rows[i][0].startswith("!") and _holds_values(rows[i])
    }
    if not data:
        # GEO often leaves the table empty, which deserves a message of its own.
        return start if 0 < start < len(rows) and width(rows[start]) > 1 else None
    usual = int(np.median([width(rows[i]) for i in sorted(data)[-20:]]))
    for i in range(start, max(data)):
        if rows[i][0].startswith("!"):
            continue
        below = next((j for j in range(i + 1, end) if not rows[j][0].startswith("#")), end)
        if below not in data:
            continue
        # R's header is one cell short. So may a title be, above samples that are numbered.
        numbered = all(map(str.isdecimal, rows[below][1:])) and not PROBE.fullmatch(rows[below][0])
        if width(rows[i]) >= usual or (width(rows[i]) == usual - 1 and not numbered):
            return i
    return None


def _holds_values(row: list[str]) -> bool:
    cells = row[1:200]
    empty = len(cells) > 0 and all(cell.lower() in MISSING for cell in cells)
    named = bool(PROBE.fullmatch(row[0])) or (empty and bool(NO_NAME.fullmatch(row[0])))
    return any(map(is_number, cells)) or (empty and named)


def full_header(grid: Grid) -> list[str]:
    """Return a name for every column. R's write.table gives none to that of the row names."""
    longer = sum(width(row) == len(grid.header) + 1 for row in grid.first)
    return ["", *grid.header] if 2 * longer > len(grid.first) else grid.header


def header_rows(grid: Grid) -> tuple[list[str], Rows]:
    """Return the header, and the other rows of names. The lowest row of distinct names leads."""
    if (header := full_header(grid)) is not grid.header:
        return header, []
    rows = [header, *_upper_rows(grid)]
    if len(rows) > 1 and all(label(name)[0] == "bare" for name in header[1:1000]):
        end = width(header)
        lead = next((i for i, row in enumerate(rows) if len(set(row[1:end])) == end - 1), 0)
        rows.insert(0, rows.pop(lead))
    return rows[0], rows[1:]


def _upper_rows(grid: Grid) -> Rows:
    """Return the rows above the header that also reach across the table, the nearest first.

    A name stands for the empty cells on its right, as it does where cells are merged.
    """
    rows = []
    for row in reversed(grid.above):
        if row[0].startswith(("!", "#")) or 2 * width(row) <= width(grid.header) or width(row) < 2:
            break
        if len(row) >= width(grid.header):
            cells = (row + [""] * len(grid.header))[: len(grid.header)]
            for i in range(2, len(cells)):
                cells[i] = cells[i] or cells[i - 1]
            rows.append(cells)
    return rows
