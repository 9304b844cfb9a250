"""Parsing a table's rows into a matrix, in chunks and on every core.

Arrow's CSV reader pays for each column, and wants rows of one length. A long run of such rows is
read by its columns. Any other is given to Arrow one cell to a line, with a mark at each row's end.
A million columns then cost no more than a million rows, and notes, empty rows and stray delimiters
need no other parser.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from pybrainmix._core.compute.threads import in_threads
from pybrainmix._core.delimited import MAX_ROW_CELLS, Grid, unclosed_quote
from pybrainmix._core.text import MAX_LINES, count_newlines, past_limit
from pybrainmix._stats import Array
from pybrainmix.io._cells import MISSING, number
from pybrainmix.io._table_names import PROBE

_ROW_END, _NO_DELIMITER = "\x1e", "\x1f"
# With fewer rows than this, a chunk's columns cost more than its cells.
_LONG_RUN = 200
# A dash may be a label, so it is left for `number`.
_NULLS = sorted({form for word in MISSING - {"-"} for form in (word, word.upper(), "NaN")})
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)$"


class Chunk(NamedTuple):
    """Some rows: their cells of text, row after row, and rows × columns numbers."""

    text: pa.Array
    numbers: Array


@dataclass(frozen=True)
class Parser:
    """How to read the rows of a grid. `header` names every column, and `numeric` is sorted."""

    grid: Grid
    header: Sequence[str]
    text: Array
    numeric: Array
    mark: str
    dtype: type = np.float32

    def read(self, max_rows: int = MAX_LINES) -> tuple[Array, list[Array]]:
        """Return rows × columns cells of text, and the numbers in chunks of rows."""
        text, numbers = self.read_flat(max_rows)
        return text.to_numpy().reshape(-1, len(self.text)), numbers

    def read_flat(self, max_rows: int = MAX_LINES) -> tuple[pa.ChunkedArray, list[Array]]:
        """Return the cells of text row after row, and the numbers in chunks of rows."""
        chunks: list[Chunk] = []
        n_rows, last = 0, ""
        pieces = (last := piece for piece in self.grid.pieces() if piece)
        for chunk in in_threads(self._parse, pieces, "Reading the table"):
            chunks.append(chunk)
            if (n_rows := n_rows + len(chunk.numbers)) > max_rows:
                raise past_limit(self.grid.source.path, f"has over {max_rows:,} rows")
        self.grid.require_whole(last)
        text = pa.chunked_array([chunk.text for chunk in chunks], pa.string())
        return text, [chunk.numbers for chunk in chunks]

    def _parse(self, piece: str) -> Chunk:
        lines = piece.encode() + b"\n" * (not piece.endswith("\n"))
        text, numbers = self._by_column(lines) or self._by_cell(lines)
        return Chunk(pc.utf8_trim_whitespace(text.fill_null("")), numbers)

    def _by_column(self, lines: bytes) -> Chunk | None:
        """Read a long run in which each line is a whole row of plain values; else return None."""
        delimiter = self.grid.delimiter
        n_rows = count_newlines(lines)
        if n_rows < _LONG_RUN or self.numeric[0] == 0:
            return None
        names = np.arange(max(len(self.grid.first[0]), len(self.header))).astype(str)
        types = dict.fromkeys(names[self.numeric], pa.from_numpy_dtype(self.dtype))
        types |= dict.fromkeys(names[[0, *self.text]], pa.string())
        types |= dict.fromkeys(names[len(self.header) :], pa.null())
        try:
            table = _read_csv(
                lines,
                names.tolist(),
                arrow_csv.ParseOptions(delimiter=delimiter),
                column_types=types,
                include_columns=list(types),
                # Two spaces are one delimiter, with no empty cell between them.
                null_values=[word for word in _NULLS if word or delimiter != " "],
                decimal_point=self.mark,
            )
        except pa.ArrowInvalid:
            return None
        # Empty rows, notes and repeated headers show in the first cell.
        unusual = pc.match_substring_regex(table["0"], r"^([#\s]|$)").fill_null(True)
        unusual = pc.or_kleene(unusual, pc.equal(table["0"], self.grid.header[0]))
        if len(table) != n_rows or pc.any(unusual).as_py():
            return None
        text = pa.concat_arrays([table[name].combine_chunks() for name in names[self.text]])
        text = text.take(np.arange(len(text)).reshape(-1, n_rows).T.ravel())
        (numbers,) = table.select(names[self.numeric]).to_batches()
        matrix = numbers.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        return Chunk(_unpadded(text, lines), np.array(matrix))

    def _by_cell(self, lines: bytes) -> Chunk:
        cells = self._cells(lines)
        starts = self._data_rows(cells)[:, None]
        text = cells.take((starts + self.text).ravel())
        numbers = self._numbers(cells, (starts + self.numeric).ravel(), b"<" in lines)
        return Chunk(text, numbers.reshape(len(starts), len(self.numeric)))

    def _cells(self, lines: bytes) -> pa.Array:
        """Return all cells, with `_ROW_END` after each row."""
        delimiter, path = self.grid.delimiter, self.grid.source.path
        if len(lines) > 4 * MAX_ROW_CELLS and lines.count(ord(delimiter)) > 4 * MAX_ROW_CELLS:
            raise past_limit(path, f"has a row of over {MAX_ROW_CELLS:,} cells")
        row_end = f"\n{_ROW_END}\n"
        content = np.frombuffer(lines.replace(b"\n", row_end.encode()), np.int8)
        # Delimiters become newlines. This is five times as quick as bytes.translate.
        content = content + (content == ord(delimiter)) * np.int8(ord("\n") - ord(delimiter))
        try:
            table = _read_csv(
                content,
                ["cell"],
                arrow_csv.ParseOptions(
                    delimiter=_NO_DELIMITER,
                    newlines_in_values=True,
                    ignore_empty_lines=delimiter == " ",
                ),
                column_types={"cell": pa.string()},
                null_values=_NULLS,
            )
        except pa.ArrowInvalid as error:
            raise ValueError(f"{path} holds control characters, so it may be damaged.") from error
        cells = table["cell"].combine_chunks()
        if cells[-1].as_py() != _ROW_END:
            raise unclosed_quote(path)
        if b'"' in lines and b"\n" in cells.buffers()[2].to_pybytes():  # Within quotation marks.
            cells = pc.replace_substring(pc.replace_substring(cells, row_end, " "), "\n", delimiter)
        return _unpadded(cells, lines)

    def _data_rows(self, cells: pa.Array) -> Array:
        """Return where each row starts, but for empty rows, notes and repeated headers."""
        ends = np.asarray(pc.indices_nonzero(pc.equal(cells, _ROW_END))).astype(np.intp)
        starts = np.concatenate([[0], ends[:-1] + 1])
        offsets = np.frombuffer(cells.buffers()[1], np.int32)

        def filled_from(column: int) -> Array:
            return offsets[ends] > offsets[np.minimum(starts + column, ends)]

        first = cells.take(starts).fill_null("")
        note = np.asarray(pc.starts_with(first, "#")) & ~filled_from(max(1, len(self.header) // 2))
        kept = filled_from(0) & ~note & ~self._repeat_header(cells, first, starts, ends)
        short = ends - starts <= max(self.text.max(), self.numeric.max())
        # One cell alone is a remark, unless it is all that is left of a probe's row.
        if (alone := short & ~filled_from(1)).any():
            names_probe = pc.match_substring_regex(first, f"(?i)^{PROBE.pattern}$")
            kept &= ~alone | np.asarray(names_probe)
        for i in np.flatnonzero(kept & (short | filled_from(len(self.header))))[:1]:
            raise ValueError(
                f"{self.grid.source.path}: the row that starts with {first[i].as_py()[:50]!r} has "
                f"{ends[i] - starts[i]} cells, but the header has {len(self.header)}. The file may "
                "be truncated, or a cell may hold the delimiter without quotation marks."
            )
        return starts[kept]

    def _repeat_header(self, cells: pa.Array, first: pa.Array, starts: Array, ends: Array) -> Array:
        header = self.grid.header
        found = np.asarray(pc.equal(first, header[0])) & (ends - starts == len(header))
        if found.any():
            rows = cells.take((starts[found, None] + np.arange(len(header))).ravel()).fill_null("")
            same = pc.equal(rows, pa.array(header * int(found.sum())))
            found[found] = np.asarray(same).reshape(-1, len(header)).all(axis=1)
        return found

    def _numbers(self, cells: pa.Array, wanted: Array, has_bounds: bool) -> Array:
        """Read the cells as numbers. Those that are not plainly written go through `number`."""
        chosen = np.zeros(len(cells), bool)
        chosen[wanted] = True
        written = plain = cells.filter(chosen)
        if has_bounds:  # As in <1E-16.
            plain = pc.ascii_ltrim(plain, "<")
        if self.mark == ",":
            plain = pc.replace_substring(pc.replace_substring(plain, ".", "_"), ",", ".")
        with suppress(pa.ArrowInvalid):
            return np.asarray(pc.cast(plain, pa.from_numpy_dtype(self.dtype)))
        is_plain = pc.match_substring_regex(plain, _PLAIN).fill_null(True)
        values = np.array(
            pc.cast(pc.if_else(is_plain, plain, None), pa.from_numpy_dtype(self.dtype))
        )
        others = np.flatnonzero(pc.invert(is_plain))
        spellings = written.take(others).dictionary_encode()
        codes = np.asarray(spellings.indices)
        read = [number(cell.strip(), self.mark) for cell in spellings.dictionary.to_pylist()]
        if None in read:
            at = int(others[np.argmax(codes == read.index(None))])
            column = self.numeric[at % len(self.numeric)]
            row = cells[wanted[at] - column + self.text[0]]
            raise ValueError(
                f"{self.grid.source.path}: {written[at].as_py()[:50]!r}, in column "
                f"{self.header[column]!r} and the row of {row}, is not a number. "
                "Write NA for a missing value."
            )
        with np.errstate(over="ignore"):
            values[others] = np.array(read, self.dtype)[codes]
        return values


def _read_csv(
    content: bytes | Array, names: list[str], parsing: arrow_csv.ParseOptions, **conversion: Any
) -> pa.Table:
    """Parse UTF-8 as one block, on this thread."""
    return arrow_csv.read_csv(
        pa.py_buffer(content),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
        parsing,
        arrow_csv.ConvertOptions(check_utf8=False, strings_can_be_null=True, **conversion),
    )


def _unpadded(cells: pa.Array, lines: bytes) -> pa.Array:
    """Drop spaces, and the quotation marks that Arrow keeps after one."""
    return pc.ascii_trim(cells, ' "') if b" " in lines else cells
