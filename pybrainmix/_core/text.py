"""Turning a file into text. Every reader of text comes this way, and so has these limits."""

import codecs
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from pybrainmix._core.files import is_packed_beyond, open_bytes
from pybrainmix._core.messages import option

MAX_LINE = 2**26
MAX_LINES = 10_000_000
# A packed file may unpack to this many bytes, or else to this many times its size.
MAX_UNPACKED, MAX_RATIO = 2**28, 100

_PIECE = 2**21


def past_limit(path: object, what: str) -> ValueError:
    """Return the error for a file that is larger than any real one of its kind."""
    return ValueError(f"{path} {what}, which is the limit. Check that it is the file you mean.")


def read_pieces(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the text in runs of whole lines, with every line ending as a newline."""
    room = max(MAX_UNPACKED, MAX_RATIO * path.stat().st_size)
    too_packed = past_limit(path, f"unpacks to over {MAX_RATIO} times its size")
    if is_packed_beyond(path, MAX_UNPACKED, MAX_RATIO):  # Quicker to find out than to parse.
        raise too_packed
    with open_bytes(path) as stream:
        try:
            with io.TextIOWrapper(stream, encoding) as text:
                for piece in pieces_of(text, path):
                    if (room := room - len(piece)) < 0:
                        raise too_packed
                    yield piece
        except LookupError as error:
            raise ValueError(option("encoding", encoding) + " is no encoding of text.") from error
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {encoding.upper()} text, at line {_line_at_fault(path, encoding)}. "
                "Name its encoding with " + option("encoding") + ", such as cp1252 for Excel's "
                "CSV on Windows or utf-16 for its Unicode text, or save it as 'CSV UTF-8'."
            ) from error


def pieces_of(text: TextIO, path: Path) -> Iterator[str]:
    """Cut an open text into runs of whole lines, without a byte order mark."""
    lines = 0
    while piece := text.read(_PIECE):
        piece += text.readline(MAX_LINE)
        if len(piece) - piece.rfind("\n", 0, -1) > MAX_LINE:
            raise past_limit(path, f"has a line of over {MAX_LINE:,} characters")
        yield piece if lines else piece.removeprefix("\ufeff")
        if (lines := lines + count_newlines(piece.encode())) > MAX_LINES:
            raise past_limit(path, f"has over {MAX_LINES:,} lines")


def count_newlines(content: bytes) -> int:
    """Count several times as fast as `bytes.count`, and without holding up other threads."""
    return int(np.count_nonzero(np.frombuffer(content, np.int8) == ord("\n")))


def _line_at_fault(path: Path, encoding: str) -> int:
    """Count the lines up to the first bytes that do not decode."""
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with open_bytes(path) as stream:
        try:
            while block := stream.read(_PIECE):
                decoder.decode(block)
                line += _endings(block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += _endings(error.object[: error.start])
    return line


def _endings(block: bytes) -> int:
    return max(block.count(b"\n"), block.count(b"\r"))


def lines_of(pieces: Iterable[str]) -> Iterator[str]:
    """Yield each line, with its newline."""
    for piece in pieces:
        *lines, last = piece.split("\n")
        yield from (line + "\n" for line in lines)
        if last:
            yield last


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield each line of a file, with its newline."""
    return lines_of(read_pieces(path, encoding))


def at_most(size: int, pieces: Iterable[str], path: Path) -> Iterator[str]:
    """Pass text on up to a size, for the readers that hold all of it."""
    total = 0
    for piece in pieces:
        if (total := total + len(piece)) > size:
            raise past_limit(path, f"holds over {size >> 20} MiB of text")
        yield piece
