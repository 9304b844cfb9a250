"""A matrix in a zarr store, cut into tiles that serve reading by sample and by probe alike."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike
from zarr.codecs import BloscCodec, Crc32cCodec

from pybrainmix._core.compute.chunks import WHOLE, Chunks
from pybrainmix._core.messages import reading, writing
from pybrainmix._stats import Array

BAND = 16
"""The samples in a tile, and so in a task that works by sample."""

_STRIP_VALUES = 2**25
_WIDTHS = 2**11, 2**15
_COMPRESSOR = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")


def strip_width(n_samples: int) -> int:
    """Return the probes in a tile: as many as keep a task that works by probe near 128 MB."""
    return int(np.clip(2 ** int(np.log2(_STRIP_VALUES / max(n_samples, 1))), *_WIDTHS))


def is_written_whole(array: Any) -> bool:
    """Tell whether every chunk was written, as ours are. Tiles without the mark show by form."""
    first = next(iter(array.compressors), None)
    is_ours = isinstance(first, BloscCodec) and first.clevel == _COMPRESSOR.clevel
    is_ours = is_ours and array.ndim == 2 and array.chunks[0] == BAND and not array.shards
    return bool(array.attrs.get(WHOLE)) or is_ours


@dataclass(eq=False)
class Tiles:
    """An array on disk. It travels to workers as a path, and each opens it for itself."""

    path: Path
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    tile: tuple[int, int]
    required: Chunks | None
    """The files that must be there, unless the array's writer may have left some out."""
    ndim = 2

    @classmethod
    def open(cls, path: Path) -> "Tiles":
        """Describe an existing array."""
        array = zarr.open_array(path, mode="r")
        required = Chunks.of(array) if is_written_whole(array) else None
        return cls(path.resolve(), array.shape, array.dtype, array.chunks, required)

    @classmethod
    def create(cls, path: Path, shape: tuple[int, int], dtype: DTypeLike) -> "Tiles":
        """Make an empty array that anndata reads as a dense matrix."""
        zarr.create_array(
            path,
            shape=shape,
            dtype=dtype,
            chunks=(BAND, max(1, min(shape[1], strip_width(shape[0])))),
            compressors=[_COMPRESSOR, Crc32cCodec()],
            attributes={"encoding-type": "array", "encoding-version": "0.2.0", WHOLE: True},
            overwrite=True,
        )
        return cls.open(path)

    def _array(self, mode: str) -> Any:
        # zarr reads an absent tile as zeros, so a store that is out of reach must fail here.
        if not self.path.is_dir():
            raise FileNotFoundError(
                f"{self.path} is gone, or lies where this worker cannot see it. On a cluster, the "
                "store, the results and PYBRAINMIX_SCRATCH must be on a shared file system."
            )
        return zarr.open_array(self.path, mode=mode).with_config({"write_empty_chunks": True})

    def __getitem__(self, key: Any) -> Array:
        array = self._array("r")
        if self.required:
            self.required.require(self.path, key)
        with reading(self.path):
            return array.oindex[key]

    def __setitem__(self, key: Any, values: Array) -> None:
        with writing(self.path):
            self._array("r+")[key] = values


@dataclass(frozen=True, eq=False)
class Picked:
    """Some rows and rising columns of tiles. It reads strips as `Tiles` does: `[:, start:stop]`."""

    tiles: Tiles
    rows: Array
    columns: Array

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        strip = read_columns(self.tiles, self.columns[key[1]])
        return strip if np.array_equal(self.rows, range(len(strip))) else strip[self.rows]


def read_columns(tiles: Tiles, columns: Array) -> Array:
    """Read some columns that lie near each other."""
    first = columns.min()
    return tiles[:, first : columns.max() + 1].take(columns - first, axis=1)
