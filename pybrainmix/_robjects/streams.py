"""The numbers and strings of a serialised R stream, in its binary and ASCII forms."""

from __future__ import annotations

import codecs
import io
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybrainmix._robjects.value import NA_INTEGER

_CHUNK = 1 << 20
_BATCH = 64
_LATIN1 = 1 << 14
_UTF8 = 1 << 15
_ASCII = 1 << 18


class BinaryStream:
    """R's default form (big-endian, "XDR"), or its little-endian twin."""

    def __init__(self, file: io.BufferedReader[Any], order: str = ">") -> None:
        self.file = file
        self.order = order
        self.native_encoding = "utf-8"
        self._header = struct.Struct(order + "ii")  # a string's flags and length

    def integer(self) -> int:
        """Read one integer."""
        return int(struct.unpack(self.order + "i", self.file.read(4))[0])

    def text(self, length: int) -> bytes:
        """Read the bytes of one string."""
        return self.file.read(length)

    def numbers(self, dtype: str, count: int) -> NDArray[Any]:
        """Read a vector straight into its array, leaving the byte order as it is."""
        values = np.empty(count, self.order + dtype)
        rest = values.view(np.uint8).data
        while rest:
            filled = self.file.readinto(rest[:_CHUNK])
            if not filled:
                raise EOFError
            rest = rest[filled:]
        return values

    def strings(self, count: int) -> list[str | None]:
        """Read a character vector."""
        values: list[str | None] = []
        while (left := count - len(values)) > 0:
            values += self._alike(left) or self._one_by_one(min(left, _BATCH))
        return values

    def _alike(self, most: int) -> Sequence[str]:
        """Read in one step the buffered strings of one length, as probe names and addresses are."""
        buffered = self.file.peek() if most >= _BATCH else b""
        if len(buffered) < self._header.size:
            return ()
        flags, length = self._header.unpack_from(buffered)
        size = self._header.size + length
        if not flags & _ASCII or not 0 < length < len(buffered) // _BATCH:
            return ()
        layout = np.dtype([("header", "u8"), ("text", f"S{length}")])
        records = np.frombuffer(buffered, layout, min(most, len(buffered) // size))
        run = int((records["header"] != records["header"][0]).argmax()) or len(records)
        if run < _BATCH:
            return ()
        header = buffered[: self._header.size].decode("latin-1")  # has NULs, which no string has
        return self.file.read(run * size).decode("latin-1").split(header)[1:]

    def _one_by_one(self, count: int) -> list[str | None]:
        read, header = self.file.read, self._header.unpack
        values: list[str | None] = []
        for _ in range(count):
            flags, length = header(read(8))
            raw = read(max(length, 0))
            if len(raw) < length:
                raise EOFError
            values.append(None if length < 0 else self.decode(raw, flags))
        return values

    def decode(self, raw: bytes, flags: int) -> str:
        """Decode a string by the encoding that it, or else the file, declares."""
        if flags & (_UTF8 | _ASCII):
            return raw.decode()
        return raw.decode("cp1252" if flags & _LATIN1 else self.native_encoding, "replace")


class AsciiStream(BinaryStream):
    """The form that ``ascii = TRUE`` writes: one value to a line."""

    def _line(self) -> bytes:
        line = self.file.readline()
        if not line:
            raise EOFError
        return line.rstrip(b"\r\n")

    def integer(self) -> int:
        """Read one integer."""
        line = self._line()
        return NA_INTEGER if line == b"NA" else int(line)

    def text(self, length: int) -> bytes:
        """Read the bytes of one string, undoing its C escapes."""
        escaped = self._line().replace(b"\\?", b"\\077")
        return codecs.decode(escaped, "unicode_escape").encode("latin-1")

    def numbers(self, dtype: str, count: int) -> NDArray[Any]:
        """Read a vector."""
        if dtype == "i4":
            return np.array([self.integer() for _ in range(count)], dtype)
        if dtype == "u1":
            return np.array([int(self._line(), 16) for _ in range(count)], dtype)
        lines = (self._line() for _ in range(count * np.dtype(dtype).itemsize // 8))
        return np.array([np.nan if line == b"NA" else float(line) for line in lines]).view(dtype)

    def strings(self, count: int) -> list[str | None]:
        """Read a character vector."""
        headers = ((self.integer(), self.integer()) for _ in range(count))
        return [None if n < 0 else self.decode(self.text(n), flags) for flags, n in headers]
