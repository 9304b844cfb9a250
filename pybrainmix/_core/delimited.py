"""Finding a table in delimited text or a workbook, as people save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, takewhile
from pathlib import Path

from pybrainmix._core import workbooks
from pybrainmix._core.files import extension, open_bytes
from pybrainmix._core.text import at_most, lines_of, past_limit, pieces_of, read_pieces

Rows = list[list[str]]
HeaderFinder = Callable[[Rows], int | None]

MAX_ROW_CELLS = 3_000_000
# For the tables that are held as text: those of samples, and panels.
MAX_HELD_TEXT, MAX_HELD_ROWS, MAX_HELD_COLUMNS, MAX_HELD_CELLS = 2**27, 1_000_000, 20_000, 10**7

_HEAD_ROWS, _HEAD_SIZE = 300, 2**22
_MOST_HEAD_LINES, _MOST_HEAD_SIZE, _MOST_HEAD_CELLS = 100_000, 2**28, 4 * MAX_ROW_CELLS
_MAY_BE_MARKER = re.compile(r'\n("?[\[!].*)')
_END = "[end]"


@dataclass(frozen=True)
class Source:
    """A text file, or one worksheet turned into tab-separated text."""

    path: Path
    encoding: str
    worksheet: bytes | None = None

    def pieces(self) -> Iterator[str]:
        """Yield the text in runs of whole lines."""
        if self.worksheet is None:
            return read_pieces(self.path, self.encoding)
        return pieces_of(io.TextIOWrapper(io.BytesIO(self.worksheet), "utf-8"), self.path)


def sources(path: Path, encoding: str) -> Iterator[Source]:
    """Yield the file, or each worksheet of a workbook that has any cells."""
    if extension(path) not in workbooks.SUFFIXES:
        yield Source(path, encoding)
        return
    with open_bytes(path) as stream:
        content = stream.read(workbooks.MAX_BYTES + 1)
    if len(content) > workbooks.MAX_BYTES:
        raise past_limit(path, f"is a workbook of over {workbooks.MAX_BYTES >> 20} MiB")
    for worksheet in workbooks.worksheets(content, path):
        yield Source(path, encoding, worksheet)


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Yield the cells of each row, without the spaces around them."""
    if delimiter == " ":
        lines = map(str.strip, lines)
    for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        yield list(map(str.strip, row))


def width(row: list[str]) -> int:
    """Count a row's cells up to its last filled one."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def is_marker(row: list[str]) -> bool:
    """Tell whether a row starts or ends a section, as [Data] and !series_matrix_table_end do."""
    first = row[0].lower() if row and not any(row[1:2]) and width(row) == 1 else ""
    return first.startswith("!series_matrix_table") or (first[:1], first[-1:]) == ("[", "]")


def unclosed_quote(path: Path) -> ValueError:
    """Return the error for a cell that swallows the rest of its file."""
    return ValueError(f"{path} has a quotation mark that is never closed. It may be truncated.")


@dataclass(frozen=True)
class Grid:
    """Where a table stands in its source.

    `first` holds its first rows, none of them empty. The header begins after `header_start`
    characters, and the rows after `start`.
    """

    source: Source
    delimiter: str
    above: Rows
    header: list[str]
    first: Rows
    header_start: int
    start: int

    def pieces(self) -> Iterator[str]:
        """Yield runs of whole lines, from below the header to the end of the table's section."""
        skip = self.start
        for whole in self.source.pieces():
            piece, skip = whole[skip:], max(skip - len(whole), 0)
            if "[" in piece or "!" in piece:
                for line in _MAY_BE_MARKER.finditer("\n" + piece):
                    if len(line[1]) < 2**17 and is_marker(next(split([line[1]], self.delimiter))):
                        yield piece[: line.start()]
                        return
            yield piece
        if any(row[0].lower() == "!series_matrix_table_begin" for row in self.above):
            raise ValueError(f"{self.source.path} is truncated. Download it again.")

    def rows(self) -> Rows:
        """Return all rows of a small table, but for empty ones, notes and repeated headers."""
        path = self.source.path
        if len(self.header) > MAX_HELD_COLUMNS:
            raise past_limit(path, f"has over {MAX_HELD_COLUMNS:,} columns")
        text = "".join(at_most(MAX_HELD_TEXT, self.pieces(), path))
        n_rows = text.count("\n")
        if n_rows > MAX_HELD_ROWS + 2**16:  # Excel may write all its rows, though empty.
            raise past_limit(path, f"has over {MAX_HELD_ROWS:,} rows")
        too_many = past_limit(path, f"has over {MAX_HELD_CELLS:,} cells")
        if text.count(self.delimiter) > 4 * MAX_HELD_CELLS:
            raise too_many
        try:
            *rows, end = split(chain(lines_of([text]), [_END]), self.delimiter)
        except csv.Error as error:
            raise unclosed_quote(path) from error
        if end != [_END]:
            raise unclosed_quote(path)
        rows = list(body(rows, self.header))
        if len(rows) * len(self.header) > MAX_HELD_CELLS:
            raise too_many
        self.require_whole(text)
        return rows

    def require_whole(self, ending: str) -> None:
        """Refuse a table whose text ends within a row.

        Many programs leave the last line without a newline, so it must also fall short of all the
        first rows: in its cells, or in the digits of its last number.
        """
        line = ending[ending.rfind("\n") + 1 :]
        try:
            last = next(split([line], self.delimiter), [])
        except csv.Error as error:
            raise unclosed_quote(self.source.path) from error
        others = [row for row in self.first if row != last and width(row) > 1]
        if not any(last) or not others or last[0].startswith("#"):
            return
        if len(last) == 1:
            cut = " " not in last[0] or any(" " in row[0] for row in others)
        else:
            column = [row[len(last) - 1] for row in others if len(row) >= len(last)]
            cut = len(last) < min(map(len, others)) or _lacks_digits(last[-1], column)
        if cut:
            raise ValueError(
                f"{self.source.path} seems truncated: it stops within its last row, which starts "
                f"with {last[0][:50]!r}. Copy it again or, if it is whole, add a last newline."
            )


def _lacks_digits(cell: str, column: list[str]) -> bool:
    """Tell whether chance can hardly have made a cell so much shorter than the numbers above it."""
    numbers = [other for other in column if re.fullmatch(r"-?\d[\d.,eE+-]*", other)]
    if len(numbers) < 2 or cell in (*column, "-", ".") or not re.fullmatch(r"[\d.,eE+-]*", cell):
        return False
    if not cell[-1:].isdecimal():
        return True
    own, *digits = (len(re.sub(r"\D", "", each)) for each in (cell, *numbers))
    lacking, decimals = min(digits) - own, not all(map(str.isdecimal, numbers))
    return lacking >= 2 or (lacking == 1 and len(numbers) >= (10 if decimals else 100))


def body(rows: Iterable[list[str]], header: list[str]) -> Iterator[list[str]]:
    """Yield the rows that hold data, up to the next section."""
    for row in filter(any, rows):
        if is_marker(row):
            return
        note = row[0].startswith("#") and width(row) <= max(1, len(header) / 2)
        if not note and row != header:
            yield row


def locate(path: Path, find_header: HeaderFinder, encoding: str = "utf-8") -> Grid | None:
    """Find the table in a file, or in the first worksheet that holds one.

    The delimiter is the one that shows the earliest header, and of those the widest. Spaces are
    the last resort, since they also stand within cells.
    """
    for source in sources(path, encoding):
        lines = _head(source)
        for delimiters in ("\t;,|", " "):
            used = [d for d in delimiters if d == "\t" or any(d in line for line in lines)]
            if grids := [grid for d in used if (grid := _grid(source, lines, d, find_header))]:
                return min(grids, key=lambda grid: (grid.start, -len(grid.header)))
    return None


def _head(source: Source) -> list[str]:
    """Return the first lines, and three at least past a long one. GEO's metadata does not count."""
    lines, counted, size, total, beyond = [], 0, 0, 0, 0
    for line in lines_of(source.pieces()):
        lines.append(line)
        total += len(line)
        if not line.isspace() and not line.startswith(("!", '"!')):
            counted, size = counted + 1, size + len(line)
            beyond += size > _HEAD_SIZE
        if counted >= _HEAD_ROWS or beyond >= 3:
            break
        if len(lines) > _MOST_HEAD_LINES or total > _MOST_HEAD_SIZE:
            raise past_limit(
                source.path, f"has over {_MOST_HEAD_LINES:,} lines or 256 MiB above its table"
            )
    return lines


def _grid(source: Source, lines: list[str], delimiter: str, find: HeaderFinder) -> Grid | None:
    counts = [line.count(delimiter) for line in lines]
    if max(counts, default=0) > MAX_ROW_CELLS:
        raise past_limit(source.path, f"has a row of over {MAX_ROW_CELLS:,} cells")
    n_lines = len([*takewhile(lambda cells: cells <= _MOST_HEAD_CELLS, accumulate(counts))])
    ends = [0]

    def counting() -> Iterator[str]:
        for line in lines[:n_lines]:
            ends.append(ends[-1] + len(line))
            yield line

    try:
        found = [(row, ends[-1]) for row in split(counting(), delimiter) if any(row)]
    except csv.Error:
        return None
    rows, starts = [row for row, _ in found], [0, *(end for _, end in found)]
    if (i := find(rows)) is None:
        return None
    first = list(body(rows[i + 1 :], rows[i]))
    return Grid(source, delimiter, rows[:i], rows[i], first, starts[i], starts[i + 1])
