"""Parse R's serialisation format (R Internals, section 1.8) into `RValue` trees.

General-purpose readers hold the whole file in memory several times and build an object
per string, which takes minutes on an array's probe names. This one streams each vector
into its final array. Functions, promises and byte code are stepped over and never kept.
"""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from pybrainmix._robjects.streams import AsciiStream, BinaryStream
from pybrainmix._robjects.value import NA_INTEGER, NULL, RValue

_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10

_SYMBOL, _ENVIRONMENT, _CHARACTER, _BYTECODE, _POINTER, _WEAK_REFERENCE = 1, 4, 16, 21, 22, 23
_S4, _ALTREP, _NIL, _REFERENCE = 25, 238, 254, 255
_ATOMIC = {
    10: ("logical", "i4"),
    13: ("integer", "i4"),
    14: ("double", "f8"),
    15: ("complex", "c16"),
    24: ("raw", "u1"),
}
_LISTS = {19: "list", 20: "expression"}
_CELLS = {2: "pairlist", 3: "closure", 5: "promise", 6: "language", 17: "..."}
_PRIMITIVES = {7, 8}
_WELL_KNOWN = {241, 242, 250, 251, 252, 253}  # such as the global environment: no content
_BY_NAME = {247, 248, 249}  # packages and namespaces: only their names
# Inside byte code, calls have a layout of their own.
_CALL_REFERENCE, _CALL_DEFINITION, _CALLS_WITH_ATTRIBUTES = 243, 244, {239, 240}
_CALLS = {2, 6, _CALL_REFERENCE, _CALL_DEFINITION, *_CALLS_WITH_ATTRIBUTES}


def unserialize(file: io.BufferedReader[Any]) -> RValue:
    """Parse one object from an uncompressed stream.

    A pairlist, which is what ``save`` writes, comes back as a named list.
    """
    form = file.readline(3).rstrip()
    if form not in {b"X", b"B", b"A"}:
        raise ValueError("it does not start as R's files do")
    stream = AsciiStream(file) if form == b"A" else BinaryStream(file, ">" if form == b"X" else "<")
    version, _writer, _oldest_reader = (stream.integer() for _ in range(3))
    if version not in {2, 3}:
        raise ValueError(f"its format version is {version}, not 2 or 3")
    if version == 3:
        encoding = codecs.lookup(stream.text(stream.integer()).decode()).name
        # In the C locale, R passes the system's UTF-8 through unmarked.
        stream.native_encoding = "utf-8" if encoding == "ascii" else encoding
    return _Parser(stream).item()


class _Parser:
    def __init__(self, stream: BinaryStream) -> None:
        self.stream = stream
        self.references: list[RValue] = []

    def item(self) -> RValue:
        return self._item(self.stream.integer())

    def _item(self, flags: int) -> RValue:
        code = flags & 0xFF
        if code == _NIL:
            return NULL
        if code == _REFERENCE:
            return self.references[(flags >> 8 or self.stream.integer()) - 1]
        if code == _SYMBOL:
            return self._remember(RValue("symbol", self.stream.strings(1)[0]))
        if code in _WELL_KNOWN:
            return RValue("environment")
        if code in _BY_NAME:
            self.stream.integer()
            self.stream.strings(self.stream.integer())
            return self._remember(RValue("environment"))
        if code == _ENVIRONMENT:
            return self._environment()
        if code in _CELLS:
            return self._pairlist(flags)
        if code == _ALTREP:
            kind, state, attributes = self.item(), self.item(), self.item()
            value = _expand(kind.data[0].data, state)
            return RValue(value.type, value.data, attributes.members())
        value = self._vector(code)
        if flags & _HAS_ATTRIBUTES:
            value.attrs = self.item().members()
        return value

    def _remember(self, value: RValue) -> RValue:
        self.references.append(value)
        return value

    def _length(self) -> int:
        length = self.stream.integer()
        if length == -1:  # a long vector: two more words follow
            length = self.stream.integer() << 32 | self.stream.integer() & 0xFFFFFFFF
        if length < 0:
            raise ValueError("a vector has a negative length")
        return length

    def _vector(self, code: int) -> RValue:
        """Read any of the types whose attributes follow their content."""
        if code in _ATOMIC:
            name, dtype = _ATOMIC[code]
            return RValue(name, self.stream.numbers(dtype, self._length()))
        if code == _CHARACTER:
            return RValue("character", np.array(self.stream.strings(self._length()), object))
        if code in _LISTS:
            return RValue(_LISTS[code], [self.item() for _ in range(self._length())])
        if code == _S4:
            return RValue("S4")
        if code in _PRIMITIVES:
            self.stream.text(self.stream.integer())
            return RValue("builtin")
        if code == _BYTECODE:
            self.stream.integer()
            self._skip_bytecode()
            return RValue("bytecode")
        if code == _WEAK_REFERENCE:
            return self._remember(RValue("weakref"))
        if code == _POINTER:
            pointer = self._remember(RValue("externalptr"))
            _protected, _tag = self.item(), self.item()
            return pointer
        raise ValueError(f"it holds an item of unknown type {code}")

    def _cells(self, flags: int) -> Iterator[tuple[str, RValue]]:
        """Walk a chain of cells by loop, since a workspace can be thousands long."""
        while flags & 0xFF in _CELLS:
            if flags & _HAS_ATTRIBUTES:
                self.item()
            tag = self.item() if flags & _HAS_TAG else NULL
            yield (tag.data if tag.type == "symbol" else ""), self.item()
            flags = self.stream.integer()
        if tail := self._item(flags):
            yield "", tail

    def _pairlist(self, flags: int) -> RValue:
        names, values = zip(*self._cells(flags), strict=True)
        kind = _CELLS[flags & 0xFF]
        if kind != "pairlist":
            return RValue(kind)
        return RValue("list", values, {"names": RValue("character", np.array(names, object))})

    def _environment(self) -> RValue:
        self.stream.integer()
        # Remembered before it is read, because it may contain itself.
        environment = self._remember(RValue("environment", {}))
        _enclosure, frame, table, attributes = (self.item() for _ in range(4))
        for bucket in (frame, *(table.data or ())):
            environment.data.update(bucket.members())
        environment.attrs = attributes.members()
        return environment

    def _skip_bytecode(self) -> None:
        self.item()
        for _ in range(self.stream.integer()):
            code = self.stream.integer()
            if code == _BYTECODE:
                self._skip_bytecode()
            else:
                self._skip_call(code)

    def _skip_call(self, code: int) -> None:
        while code in _CALLS:
            if code == _CALL_REFERENCE:
                self.stream.integer()
                return
            if code == _CALL_DEFINITION:
                _position, code = self.stream.integer(), self.stream.integer()
            if code in _CALLS_WITH_ATTRIBUTES:
                self.item()
            self.item()
            self._skip_call(self.stream.integer())
            code = self.stream.integer()
        self.item()


def _expand(kind: str, state: RValue) -> RValue:
    """Spell out a vector that R keeps in a compact form (ALTREP)."""
    if kind in {"compact_intseq", "compact_realseq"}:
        length, start, step = state.data
        values = start + step * np.arange(int(length))
        if kind == "compact_intseq":
            return RValue("integer", values.astype(np.int32))
        return RValue("double", values)
    if kind.startswith("wrap_"):
        wrapped: RValue = state.data[0]
        return wrapped
    if kind == "deferred_string":
        numbers, penalty = state.data[0], int(state.data[1].data[0])
        if numbers.type == "integer":
            text = [None if n == NA_INTEGER else str(n) for n in numbers.data.tolist()]
        else:
            text = [_as_character(x, penalty) for x in numbers.data.tolist()]
        return RValue("character", np.array(text, object))
    return RValue(kind)


def _as_character(number: float, penalty: int) -> str | None:
    """Write a double as R does: 15 digits, in the shorter notation."""
    if not np.isfinite(number):
        return None if np.isnan(number) else str(number).replace("inf", "Inf")
    rounded = float(f"{number:.15g}")
    fixed = np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-")
    return fixed if len(fixed) <= len(scientific) + penalty else scientific
