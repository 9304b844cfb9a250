"""The files of a zarr array. zarr reads an absent one as zeros, so we look for them ourselves."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from pybrainmix._core.messages import damaged

WHOLE = "pybrainmix-every-chunk-written"
"""The attribute of an array whose chunks were all written, those of zeros too."""


@dataclass(frozen=True)
class Chunks:
    """How an array is cut into files: the shape of each, and its name by position."""

    shape: tuple[int, ...]
    size: tuple[int, ...]
    name: Callable[[tuple[int, ...]], str]

    @classmethod
    def of(cls, array: Any) -> "Chunks":
        """Describe a zarr array. Where it has shards, those are its files."""
        size = tuple(max(1, step) for step in array.shards or array.chunks)
        return cls(array.shape, size, array.metadata.encode_chunk_key)

    def require(self, folder: Path, key: Any = ()) -> None:
        """Refuse an array that lacks a file: any, or one of those that an index reads."""
        key = key if isinstance(key, tuple) else (key,)
        wanted: list[Any] = [
            _touched(key[axis] if axis < len(key) else slice(None), length, step)
            for axis, (length, step) in enumerate(zip(self.shape, self.size, strict=True))
        ]
        for name in map(self.name, product(*wanted)):
            if not (folder / name).is_file() or not (folder / name).stat().st_size:
                raise damaged(folder, f"its chunk {name} is missing or empty")


def _touched(index: Any, length: int, step: int) -> list[int]:
    """Return the chunks along one axis that an index reads."""
    if isinstance(index, slice) and (span := range(length)[index]) and span.step == 1:
        return list(range(span[0] // step, span[-1] // step + 1))
    return np.flatnonzero(np.bincount(np.ravel(np.arange(length)[index]) // step)).tolist()
