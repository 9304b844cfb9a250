"""What can be known of a zarr store's soundness without reading its data."""

import os
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from pybrainmix._core.compute.chunks import Chunks
from pybrainmix._core.compute.tiles import is_written_whole
from pybrainmix._core.messages import damaged, reading
from pybrainmix.io._stored_size import TEXT_BYTES, require_few, require_plausible

METADATA = "zarr.json", ".zgroup", ".zarray"
# Other writers leave out a chunk that is all zeros or empty text, which no part of these can be.
_NEVER_BLANK = "X", "layers/meth", "layers/unmeth", "var/pos/values"
# However little a chunk holds, reading it costs about as much as this many bytes.
_CHUNK_BYTES = 512


def require_sound(store: Path) -> None:
    """Refuse a store that claims more than it holds, or has lost a file."""
    arrays = _arrays(store)
    stored = sum(_bytes_in(store / key) for key in arrays)
    require_plausible(store, sum(map(_claim, arrays.values())), stored)
    with reading(store):
        group = zarr.open_group(store, mode="r", use_consolidated=False)
        names = [f"{slot}/{group[slot].attrs.get('_index')}" for slot in ("obs", "var")]
    never_blank = {*_NEVER_BLANK, *names, *(f"{name}/values" for name in names)}
    for key, array in arrays.items():
        is_labels = key.endswith("/categories") and array.size > 1
        # A writer that fills with NaN leaves out chunks of missing betas, and they read as such.
        fills_with_nan = array.dtype.kind == "f" and np.isnan(array.fill_value or 0)
        if is_written_whole(array) or is_labels or (key in never_blank and not fills_with_nan):
            Chunks.of(array).require(store / key)


def _arrays(store: Path) -> dict[str, Any]:
    """Open every array. zarr itself would pass over a folder that has lost its metadata."""
    arrays, folders = {}, [store]
    for folder in folders:
        if not any((folder / name).is_file() for name in METADATA):
            raise damaged(folder, "its metadata is missing")
        with reading(folder):
            element = zarr.open(folder, mode="r")
        if isinstance(element, zarr.Array):
            arrays[folder.relative_to(store).as_posix()] = element
        else:
            folders += sorted(path for path in folder.glob("[!.]*") if path.is_dir())
            require_few(store, len(folders))
    return arrays


def _bytes_in(folder: Path) -> int:
    walk = os.walk(folder)
    return sum(Path(at, name).stat().st_size for at, _, names in walk for name in names)


def _claim(array: Any) -> int:
    """Return the bytes that reading an array would take."""
    each = TEXT_BYTES if array.dtype.kind in "OT" else array.dtype.itemsize
    size, chunk = prod(array.shape), max(1, prod(array.chunks))
    return max(size, chunk * bool(size)) * each + size // chunk * _CHUNK_BYTES
