"""Delimited text and workbooks, as people save them. Sheets, tables and lists all come this way."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pybrainmix._core.files import open_bytes

Rows = list[list[str]]
HeaderFinder = Callable[[Rows], int | None]

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_HEAD_LINES, _HEAD_BYTES = 300, 2**22


def extension(path: Path) -> str:
    """Return the file's suffix in lower case, before any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class Source:
    """A text file, or one worksheet turned into tab-separated text."""

    path: Path
    worksheet: bytes | None = None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open the text as bytes, and name the file if what is read proves not to be text."""
        try:
            with io.BytesIO(self.worksheet) if self.worksheet else open_bytes(self.path) as stream:
                yield stream
        except UnicodeDecodeError as error:
            raise ValueError(f"{self.path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
        except csv.Error as error:
            raise ValueError(f"{self.path} has a quotation mark that is never closed.") from error


def sources(path: Path) -> Iterator[Source]:
    """Yield the file, or each worksheet of a workbook that has any cells."""
    if extension(path) not in WORKBOOKS:
        yield Source(path)
        return

    from python_calamine import CalamineError, CalamineWorkbook

    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        book = CalamineWorkbook.from_filelike(content)
        for name in book.sheet_names:
            if rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python():
                text = io.StringIO()
                csv.writer(text, delimiter="\t").writerows(map(_shown, row) for row in rows)
                yield Source(path, text.getvalue().encode())
    except CalamineError as error:
        raise ValueError(f"{path} is not a workbook that can be read ({error}).") from error


def _shown(cell: object) -> object:
    """A workbook holds every number as a float, slide numbers too."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return " ".join(cell.splitlines()) if isinstance(cell, str) else cell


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
    first = row[0].lower() if width(row) == 1 else ""
    return first.startswith("!series_matrix_table") or (first[:1], first[-1:]) == ("[", "]")


@dataclass(frozen=True)
class Grid:
    """Where a table stands in its source.

    `first` holds its first rows, none of them empty, and `start` is the byte at which they begin.
    """

    source: Source
    delimiter: str
    above: Rows
    header: list[str]
    first: Rows
    start: int

    def rows(self) -> Iterator[list[str]]:
        """Yield all rows of the table's section but for empty ones, notes and repeated headers."""
        with self.source.open() as stream:
            stream.seek(self.start)
            with io.TextIOWrapper(stream, "utf-8", newline="") as lines:
                yield from body(split(lines, self.delimiter), self.header)


def body(rows: Iterable[list[str]], header: list[str]) -> Iterator[list[str]]:
    """Yield the rows that hold data, up to the next section."""
    for row in rows:
        if is_marker(row):
            return
        note = row and row[0].startswith("#") and width(row) <= max(1, len(header) / 2)
        if any(row) and not note and row != header:
            yield row


def locate(path: Path, find_header: HeaderFinder) -> Grid | None:
    """Find the table in a file, or in the first worksheet that holds one.

    The delimiter is the one that shows the earliest header, and of those the widest. Spaces are
    the last resort, since they also stand within cells.
    """
    for source in sources(path):
        lines = _head(source)
        for delimiters in ("\t;,|", " "):
            grids = [grid for d in delimiters if (grid := _grid(source, lines, d, find_header))]
            if grids:
                return min(grids, key=lambda grid: (grid.start, -len(grid.header)))
    return None


def _head(source: Source) -> list[str]:
    """Return the first lines, with their endings. GEO's metadata does not count toward them."""
    lines, counted, size = [], 0, 0
    with source.open() as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
        for line in text:
            lines.append(line)
            if line.strip() and not line.startswith(("!", '"!')):
                counted, size = counted + 1, size + len(line)
            if counted >= _HEAD_LINES or (size > _HEAD_BYTES and counted > 3):
                break
    return lines


def _grid(source: Source, lines: list[str], delimiter: str, find: HeaderFinder) -> Grid | None:
    ends = [0]

    def counting() -> Iterator[str]:
        for line in lines:
            ends.append(ends[-1] + len(line.encode()))
            yield line.removeprefix("\ufeff")

    try:
        found = [(row, ends[-1]) for row in split(counting(), delimiter) if any(row)]
    except csv.Error:
        return None
    rows = [row for row, _ in found]
    if (i := find(rows)) is None:
        return None
    return Grid(source, delimiter, rows[:i], rows[i], [*body(rows[i + 1 :], rows[i])], found[i][1])
