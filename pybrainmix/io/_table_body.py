"""Parsing a table's rows into a matrix, in chunks and on every core.

Arrow parses a chunk that is regular. One that is not goes through Python, cell by cell, which
knows more spellings and can say what is wrong.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from pybrainmix._core.compute.threads import in_threads, thread_count
from pybrainmix._stats import Array
from pybrainmix.io._cells import MISSING, number
from pybrainmix.io._text import Grid, Rows, body, is_marker, split, width

_CHUNK_BYTES = 2**21
_NULLS = sorted({form for word in MISSING for form in (word, word.upper(), "NaN")})


class Chunk(NamedTuple):
    """Some rows: a list for each column of text, and columns × rows numbers."""

    text: list[list[str]]
    numbers: Array


@dataclass(frozen=True)
class Parser:
    """How to read the rows of a grid. `header` has a name for every column."""

    grid: Grid
    header: Sequence[str]
    text: Sequence[int]
    numeric: Sequence[int]
    mark: str

    def chunks(self) -> Iterator[Chunk]:
        """Yield the rows in order."""
        with self.grid.source.open() as stream:
            stream.seek(self.grid.start)
            pieces = self._pieces(stream)
            while batch := list(islice(pieces, 8 * thread_count())):
                yield from in_threads(self._parse, batch, "Reading the table")

    def _pieces(self, stream: BinaryIO) -> Iterator[bytes]:
        """Yield runs of whole lines, up to the end of the table's section."""
        # Arrow pays for each column in each chunk, so wide tables get larger ones.
        size = max(_CHUNK_BYTES, 2**14 * min(len(self.header), 2**10))
        while piece := stream.read(size) + stream.readline():
            if b"[" in piece or b"!" in piece:
                lines = piece.splitlines(keepends=True)
                for i, line in enumerate(lines):
                    if line.lstrip(b'"').startswith((b"[", b"!")) and is_marker(
                        next(split([line.decode()], self.grid.delimiter))
                    ):
                        yield b"".join(lines[:i])
                        return
            yield piece
        if any(row[0].lower() == "!series_matrix_table_begin" for row in self.grid.above):
            raise ValueError(f"{self.grid.source.path} is truncated. Download it again.")

    def _parse(self, piece: bytes) -> Chunk:
        try:
            return self._regular(piece)
        except pa.ArrowInvalid:
            return self._irregular(piece)

    def _regular(self, piece: bytes) -> Chunk:
        delimiter = self.grid.delimiter
        if b"<" in piece:  # As in <1E-16.
            for digit in "0123456789":
                piece = piece.replace(f"{delimiter}<{digit}".encode(), (delimiter + digit).encode())
        first = self.grid.first[0]  # Rows may end in a delimiter that the header lacks.
        names = [str(i) for i in range(max(len(first), width(list(self.header))))]
        types = {names[i]: pa.string() for i in self.text}
        types |= {names[i]: pa.float32() for i in self.numeric}
        # Whatever stands beyond the header must be empty.
        types |= dict.fromkeys(names[len(self.header) :], pa.null())
        table = arrow_csv.read_csv(
            pa.py_buffer(piece),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece) + 1),
            arrow_csv.ParseOptions(delimiter=delimiter),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_NULLS,
                decimal_point=self.mark,
            ),
        )
        numbers = np.empty((len(self.numeric), table.num_rows), np.float32)
        for out, i in zip(numbers, self.numeric, strict=True):
            out[:] = table[names[i]].to_numpy()
        text = [table[names[i]].to_numpy().tolist() for i in self.text]
        return Chunk([list(map(str.strip, column)) for column in text], numbers)

    def _irregular(self, piece: bytes) -> Chunk:
        lines = io.StringIO(piece.decode(), newline="")
        rows, numbers = self.parse_rows(body(split(lines, self.grid.delimiter), self.grid.header))
        return Chunk([[row[i] for row in rows] for i in range(len(self.text))], numbers.T)

    def parse_rows(self, rows: Iterable[list[str]]) -> tuple[Rows, Array]:
        """Return each row's cells of text, and rows × columns numbers."""
        needed = max(*self.text, *self.numeric) + 1
        text, numbers = [], []
        for row in rows:
            if width(row) > len(self.header) or (len(row) < needed and width(row) > 1):
                raise ValueError(
                    f"{self.grid.source.path}: the row that starts with {row[0]!r} has "
                    f"{len(row)} cells, but the header has {len(self.header)}. The file may be "
                    "truncated, or a cell may hold the delimiter without quotation marks."
                )
            row += [""] * (needed - len(row))
            text.append([row[i] for i in self.text])
            numbers.append(np.fromiter((self._number(row, i) for i in self.numeric), np.float32))
        return text, np.array(numbers, np.float32).reshape(len(text), len(self.numeric))

    def _number(self, row: Sequence[str], i: int) -> float:
        if self.mark == ".":
            try:
                return float(row[i])
            except ValueError:
                pass
        value = number(row[i], self.mark)
        if value is None:
            raise ValueError(
                f"{self.grid.source.path}: {row[i]!r}, in column {self.header[i]!r} and the row of "
                f"{row[self.text[0]]}, is not a number. Write NA for a missing value."
            )
        return value
