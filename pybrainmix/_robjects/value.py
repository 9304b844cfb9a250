"""The tree in which an R object arrives, whether from a file or from a session."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

NA_INTEGER = -(2**31)
"""How R marks a missing integer or logical."""

NA_REAL = np.uint64(0x7FF00000000007A2).view(np.float64)
"""The NaN that R calls NA."""

# An attribute cannot be NULL, so R puts this symbol in an S4 slot that is.
_NULL_SLOT = "\x01NULL\x01"


@dataclass(eq=False)
class RValue:
    """One R value with its attributes, which for an S4 object are its slots.

    Attributes
    ----------
    type
        What R's ``typeof`` would say.
    data
        A flat array for atomic vectors, in R's column-major order and in either byte
        order (text is `str` or None); a sequence of values for a list; a mapping for
        an environment; the name of a symbol; None for anything else, code included.
    attrs
        The attributes, by name.
    """

    type: str
    data: Any = None
    attrs: Mapping[str, RValue] = field(default_factory=dict, repr=False)

    def __bool__(self) -> bool:
        """Tell whether this is anything but NULL."""
        return self.type != "NULL"

    def slot(self, *path: str) -> RValue:
        """Follow attributes or slots; NULL if one of them is absent."""
        value = self
        for name in path:
            value = value.attrs.get(name, NULL)
        return NULL if value.type == "symbol" and value.data == _NULL_SLOT else value

    def text(self, *path: str) -> list[str]:
        """Give the strings in a slot, with R's ``"NA"`` for missing ones."""
        value = self.slot(*path)
        if value.type != "character":
            return []
        return ["NA" if item is None else item for item in value.data]

    def members(self) -> Mapping[str, RValue]:
        """Give the contents of an environment, or the named elements of a list."""
        if self.type == "environment":
            contents: Mapping[str, RValue] = self.data or {}
            return contents
        if self.type == "list":
            return dict(zip(self.text("names"), self.data, strict=False))
        return {}

    @property
    def classes(self) -> list[str]:
        """The ``class`` attribute."""
        return self.text("class")

    @property
    def shape(self) -> tuple[int, ...]:
        """The ``dim`` attribute; empty if there is none."""
        dim = self.slot("dim")
        return tuple(int(n) for n in dim.data) if dim else ()

    def describe(self) -> str:
        """Name the value's class, for a message."""
        if self.classes:
            return self.classes[0]
        return f"{self.type} matrix" if len(self.shape) == 2 else self.type


class Deferred(RValue):
    """A value whose data is made, or refused, on first use. A workspace holds much that is not."""

    def __init__(self, type: str, make: Callable[[], Any], attrs: Mapping[str, RValue]) -> None:
        self.type, self.attrs, self._make = type, attrs, make

    @cached_property
    def data(self) -> Any:
        """As for any value."""
        return self._make()


NULL = RValue("NULL")
