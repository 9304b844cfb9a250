"""The numbers and strings of a serialised R stream, in its binary and ASCII forms."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybrainmix._robjects.limits import STRING_BYTES, Allowance
from pybrainmix._robjects.value import NA_INTEGER, NA_REAL

_CHUNK = 1 << 20
_BATCH = 32
_WINDOW = 2048
_STRING = 9
_LONGEST_NUMBER = 128
_EXACT_IN_SINGLE = 2**24
_LATIN1 = 1 << 14
_UTF8 = 1 << 15
_ASCII = 1 << 18
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|(.))")
_CONTROLS = bytes.maketrans(b"ntvbrfa", b"\n\t\v\b\r\f\a")

ESCAPED = "backslashreplace"
"""Bytes that are no text stay visible, as R prints them, and so distinct labels stay distinct."""


class BinaryStream:
    """R's default form (big-endian, "XDR"), or its little-endian twin."""

    def __init__(self, file: io.BufferedReader[Any], left: Allowance, order: str = ">") -> None:
        self.file = file
        self.left = left
        self.order = order
        self.native_encoding = "utf-8"
        self._header = struct.Struct(order + "ii")  # a string's flags and length
        plain = self._header.pack(_ASCII | _STRING, 0xFF).decode("latin-1")
        self._length_at = plain.index("\xff")
        self._plain_header = re.compile(plain.replace("\xff", "."), re.DOTALL)

    def integer(self) -> int:
        """Read one integer."""
        return int(struct.unpack(self.order + "i", self.file.read(4))[0])

    def text(self, length: int) -> bytes:
        """Read the bytes of one string."""
        self.left.spend(length)
        raw = self.file.read(length)
        if len(raw) < length:
            raise EOFError
        return raw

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

    def singles(self, count: int) -> NDArray[Any]:
        """Read doubles into half the memory, unless that would round a whole number."""
        self.left.spend(4 * count)
        values = np.empty(count, np.float32)
        for start in range(0, count, _CHUNK // 8):
            part = self.numbers("f8", min(_CHUNK // 8, count - start))
            target = values[start : start + len(part)]
            with np.errstate(invalid="ignore", over="ignore"):
                target[:] = part
                if np.fmax.reduce(np.abs(target)) >= _EXACT_IN_SINGLE:
                    self.left.spend(12 * count)
                    rest = self.numbers("f8", count - start - len(part))
                    return np.concatenate([values[:start], part, rest])
        return values

    def strings(self, count: int) -> list[str | None]:
        """Read a character vector."""
        self.left.spend(STRING_BYTES * count)
        values: list[str | None] = []
        window = _WINDOW
        while (left := count - len(values)) > 0:
            run = self._plain_run(left, window) if left > _BATCH else ()
            window = min(2 * window, _CHUNK) if len(run) > _BATCH else _WINDOW
            values += run or self._one_by_one(min(left, _BATCH))
        return values

    def _plain_run(self, most: int, window: int) -> Sequence[str]:
        """Read in one step the buffered strings that are short and ASCII, as probe names are.

        Their headers hold NULs, which no string does, so the bytes can be split at the headers.
        """
        buffered = self.file.peek()[:window]
        before, *texts = self._plain_header.split(buffered.decode("latin-1"), most + 1)
        if before or not texts:
            return ()
        sizes = np.fromiter(map(len, texts), int, len(texts)) + self._header.size
        ends = sizes.cumsum()
        stated = np.frombuffer(buffered, np.uint8)[ends - sizes + self._length_at]
        whole = np.append(stated == sizes - self._header.size, False)
        run = min(int(whole.argmin()), most)
        self.text(int(ends[run - 1]) if run else 0)
        return texts[:run]

    def _one_by_one(self, count: int) -> list[str | None]:
        read, header = self.file.read, self._header.unpack
        return [self.string(*header(read(8))) for _ in range(count)]

    def string(self, flags: int, length: int) -> str | None:
        """Read one string, in the encoding that it, or else the file, declares."""
        if flags & 0xFF != _STRING:
            raise ValueError("a character vector holds something other than text")
        if length == -1:
            return None
        if flags & (_UTF8 | _ASCII):
            return self.text(length).decode("utf-8", ESCAPED)
        # R too reads what is marked as Latin-1 as Windows-1252.
        encoding = "cp1252" if flags & _LATIN1 else self.native_encoding
        return self.text(length).decode(encoding, ESCAPED)


class AsciiStream(BinaryStream):
    """The form that ``ascii = TRUE`` writes: one value to a line."""

    def _line(self, longest: int = _LONGEST_NUMBER) -> bytes:
        line = self.file.readline(longest + 2)
        if not line.endswith(b"\n"):
            raise ValueError("a line is too long") if len(line) > longest else EOFError
        return line.rstrip(b"\r\n")

    def integer(self) -> int:
        """Read one integer."""
        line = self._line()
        return NA_INTEGER if line == b"NA" else int(line)

    def _double(self) -> float:
        line = self._line().decode()
        if line == "NA":
            return NA_REAL
        return float.fromhex(line) if "x" in line else float(line)  # ascii = NA writes hexadecimal

    def text(self, length: int) -> bytes:
        """Read the bytes of one string, undoing its C escapes."""
        self.left.spend(4 * length)
        return _ESCAPE.sub(_unescaped, self._line(4 * length))

    def numbers(self, dtype: str, count: int) -> NDArray[Any]:
        """Read a vector."""
        self.left.spend(STRING_BYTES * count)  # for the time that a line takes
        if dtype == "i4":
            return np.fromiter((self.integer() for _ in range(count)), dtype)
        if dtype == "u1":
            return np.fromiter((int(self._line(), 16) for _ in range(count)), dtype)
        doubles = range(count * np.dtype(dtype).itemsize // 8)
        return np.fromiter((self._double() for _ in doubles), float).view(dtype)

    def strings(self, count: int) -> list[str | None]:
        """Read a character vector."""
        self.left.spend(3 * STRING_BYTES * count)
        return [self.string(self.integer(), self.integer()) for _ in range(count)]


def _unescaped(found: re.Match[bytes]) -> bytes:
    octal, letter = found.groups()
    return bytes([int(octal, 8)]) if octal else letter.translate(_CONTROLS)
