"""Read ``.rds``, ``.rda`` and ``.RData`` files without R, and without running their code."""

from __future__ import annotations

import bz2
import io
import lzma
import os
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from pybrainmix._robjects.frames import to_python
from pybrainmix._robjects.limits import Allowance, TooLargeError
from pybrainmix._robjects.unserialize import unserialize
from pybrainmix._robjects.value import RValue

SUFFIXES = (".rds", ".rda", ".rdata")
"""Those of R's files, in lower case."""

# R names no compression in a file's suffix; it goes by these first bytes, too.
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
    b"\x28\xb5": lambda raw: pa.CompressedInputStream(raw, "zstd"),
}
_BUFFER = 1 << 16
_CUT_SHORT = (EOFError, struct.error)
# What comes of using a tree that is not as R builds it.
_MALFORMED = (LookupError, TypeError, AttributeError, OverflowError, RecursionError)
# What parsing raises where the bytes are not what the format promises.
_DAMAGED: tuple[Any, ...] = (
    *_MALFORMED,
    *(ValueError, MemoryError, OSError, lzma.LZMAError, isal_zlib.error),
)


def read_values(path: str | os.PathLike[str], *, single: bool = True) -> Mapping[str, RValue]:
    """Parse an R file. The one object of an ``.rds`` file is named after the file.

    With `single`, large matrices of doubles are read as float32, as a container holds them.
    """
    path = Path(path)
    with io.BufferedReader(io.FileIO(path), _BUFFER) as raw:
        opener = _OPENERS.get(raw.peek(2)[:2])
        try:
            with io.BufferedReader(opener(raw), _BUFFER) if opener else raw as file:
                workspace = file.peek(2).startswith(b"RD")
                if workspace:
                    file.readline(6)
                value = unserialize(file, Allowance(path.stat().st_size), single=single)
                file.read(1)  # reaching the end is what checks a compressed file's checksum
            return value.members() if workspace else {path.stem: value}
        except _CUT_SHORT as error:
            raise ValueError(f"{path} is cut short. Copy it, or save it from R, again.") from error
        except TooLargeError as error:
            raise ValueError(f"{path} cannot be read: {error}.") from error
        except _DAMAGED as error:
            raise ValueError(
                f"{path} cannot be read as an R file: {error}. Write it with saveRDS() or "
                "save(), compressed by gzip, bzip2, xz or zstd, or not at all."
            ) from error


@contextmanager
def damage_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the file when its objects, which did parse, turn out to be malformed or too large."""
    try:
        yield
    except TooLargeError as error:
        raise ValueError(f"{path} cannot be read: {error}.") from error
    except _MALFORMED as error:
        raise ValueError(
            f"{path} holds an object that is not laid out as its class requires ({error!r}). "
            "It may be damaged: check that R can use it, and save it again."
        ) from error


def read_objects(path: str | os.PathLike[str]) -> dict[str, object]:
    """Read an R file's objects as plain values, by name.

    Data frames and matrices with names become DataFrames, in R's orientation, and
    named lists become dicts.
    """
    with damage_reported(path):
        return {name: to_python(value) for name, value in read_values(path, single=False).items()}
