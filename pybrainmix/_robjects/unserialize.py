"""Parse R's serialisation format (R Internals, section 1.8) into `RValue` trees.

General-purpose readers hold the whole file in memory several times and build an object
per string, which takes minutes on an array's probe names. This one streams each vector
into its final array. Functions, promises and byte code are stepped over and never kept.
"""

from __future__ import annotations

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from pybrainmix._robjects import altrep
from pybrainmix._robjects.limits import (
    MAX_DEPTH,
    OBJECT_BYTES,
    STRING_BYTES,
    Allowance,
    TooLargeError,
)
from pybrainmix._robjects.streams import AsciiStream, BinaryStream
from pybrainmix._robjects.value import NA_INTEGER, NULL, Deferred, RValue

_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10

_SYMBOL, _ENVIRONMENT, _CHARACTER, _BYTECODE, _POINTER, _WEAK_REFERENCE = 1, 4, 16, 21, 22, 23
_STRING, _S4, _ALTREP, _NIL, _REFERENCE = 9, 25, 238, 254, 255
_ATOMIC = {
    10: ("logical", "i4"),
    13: ("integer", "i4"),
    14: ("double", "f8"),
    15: ("complex", "c16"),
    24: ("raw", "u1"),
}
_LISTS = {19: "list", 20: "expression"}
_VECTORS = {code: name for code, (name, _) in _ATOMIC.items()} | _LISTS | {_CHARACTER: "character"}
_CELLS = {2: "pairlist", 3: "closure", 5: "promise", 6: "language", 17: "..."}
_PRIMITIVES = {7, 8}
_WELL_KNOWN = {241, 242, 250, 251, 252, 253}  # such as the global environment: no content
_BY_NAME = {247, 248, 249}  # packages and namespaces: only their names
# Inside byte code, calls have a layout of their own.
_CALL_REFERENCE, _CALL_DEFINITION, _CALLS_WITH_ATTRIBUTES = 243, 244, {239, 240}
_CALLS = {2, 6, _CALL_REFERENCE, _CALL_DEFINITION, *_CALLS_WITH_ATTRIBUTES}
_LONGER_THAN_ANY_ARRAY = 2_000_000
# Attributes in which a few numbers stand for many rows, and how many that is.
_STATED_LENGTHS: dict[str, Callable[[Any], Any]] = {
    "dim": lambda sides: 0 if sides.all() else sides.sum() * OBJECT_BYTES / 8,
    "lengths": np.sum,
    "nrows": np.sum,
    "row.names": lambda rows: abs(rows[1]) if len(rows) == 2 and rows[0] == NA_INTEGER else 0,
}


def unserialize(file: io.BufferedReader[Any], left: Allowance, *, single: bool = False) -> RValue:
    """Parse one object from an uncompressed stream.

    A pairlist, which is what ``save`` writes, comes back as a named list. With `single`, doubles
    too many to be anything but a matrix of measurements are read as float32.
    """
    form = file.readline(3).rstrip()
    if form not in {b"X", b"B", b"A"}:
        raise ValueError("it does not start as R's files do")
    order = ">" if form == b"X" else "<"
    stream = AsciiStream(file, left) if form == b"A" else BinaryStream(file, left, order)
    version, _writer, _oldest_reader = (stream.integer() for _ in range(3))
    if version not in {2, 3}:
        raise ValueError(f"its format version is {version}, not 2 or 3")
    if version == 3:
        name = stream.text(stream.integer()).decode()
        # In the C locale, or one that it cannot name, R passes the system's UTF-8 through unmarked.
        with suppress(LookupError):
            if codecs.lookup(name).name != "ascii":
                stream.native_encoding = name
    return _Parser(stream, single).item()


class _Parser:
    def __init__(self, stream: BinaryStream, single: bool) -> None:
        self.stream = stream
        self.left = stream.left
        self.single = single
        self.references: list[RValue] = []
        self.depth = 0

    def item(self) -> RValue:
        self.left.spend(OBJECT_BYTES)
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise TooLargeError(f"it is nested more than {MAX_DEPTH} deep, which is the limit")
        value = self._item(self.stream.integer())
        self.depth -= 1
        return value

    def _item(self, flags: int) -> RValue:
        code = flags & 0xFF
        if code == _NIL:
            return NULL
        if code == _REFERENCE:
            number = flags >> 8 or self.stream.integer()
            if not 0 < number <= len(self.references):
                raise ValueError("it refers to an object that it does not hold")
            return self.references[number - 1]
        if code == _STRING:  # bare, as an external pointer may hold it
            return RValue("char", self.stream.string(flags, self.stream.integer()))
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
            (name, package, kind), state = (part.data for part in self.item().data), self.item()
            attrs = self._attributes()
            return altrep.vector(name, package, _VECTORS[kind[0]], state, attrs, self.left)
        value = self._vector(code)
        if flags & _HAS_ATTRIBUTES:
            value.attrs = self._attributes()
            if code in _VECTORS and value.shape and prod(value.shape) != len(value.data):
                raise ValueError("a matrix does not fill its dimensions")
        return value

    def _attributes(self) -> dict[str, RValue]:
        attrs = dict(self.item().members())
        for name in attrs.keys() & _STATED_LENGTHS:
            if attrs[name].type in {"integer", "double"}:
                attrs[name] = self._paid_on_use(attrs[name], _STATED_LENGTHS[name])
        return attrs

    def _paid_on_use(self, value: RValue, length: Callable[[Any], Any]) -> RValue:
        def pay() -> Any:
            self.left.spend(8 * int(length(value.data.astype(float))))
            return value.data

        return Deferred(value.type, pay, value.attrs)

    def _remember(self, value: RValue) -> RValue:
        self.references.append(value)
        return value

    def _length(self) -> int:
        length = self.stream.integer()
        if length == -1:  # a long vector: two more words follow
            length = self.stream.integer() << 32 | self.stream.integer() & 0xFFFFFFFF
        return length

    def _vector(self, code: int) -> RValue:
        """Read any of the types whose attributes follow their content."""
        if code in _ATOMIC:
            (name, dtype), length = _ATOMIC[code], self._length()
            if self.single and name == "double" and length > _LONGER_THAN_ANY_ARRAY:
                return RValue(name, self.stream.singles(length))
            self.left.spend(length * np.dtype(dtype).itemsize)
            return RValue(name, self.stream.numbers(dtype, length))
        if code == _CHARACTER:
            return RValue("character", np.array(self.stream.strings(self._length()), object))
        if code in _LISTS:
            self.left.spend(8 * (length := self._length()))
            return RValue(_LISTS[code], [self.item() for _ in range(length)])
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
        self.left.spend(STRING_BYTES * (count := self.stream.integer()))
        for _ in range(count):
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
