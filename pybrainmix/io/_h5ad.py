"""h5ad files, checked before they are read."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import anndata
import h5py
from anndata import AnnData

from pybrainmix._core.messages import damaged, reading
from pybrainmix.io._stored_size import TEXT_BYTES, require_few, require_plausible


def read_h5ad(path: Path) -> AnnData:
    """Read a file, unless it is damaged or claims more than it holds."""
    with reading(path):
        with h5py.File(path, "r") as file:
            if not all(key in file for key in ("obs", "var")):
                raise damaged(path, "it lacks obs or var, so it is not AnnData")
            datasets = list(_datasets(path, file))
            require_plausible(path, sum(map(_claim, datasets)), path.stat().st_size)
            for dataset in datasets:
                if dataset.size and not _is_filled(dataset):
                    raise damaged(path, f"part of {dataset.name} was never written")
        return anndata.read_h5ad(path)


def _datasets(path: Path, file: Any) -> Iterator[Any]:
    """Yield a dataset for each link to it, as anndata would read it once for each."""
    elements = [file]
    for element in elements:
        if isinstance(element, h5py.Dataset):
            yield element
            continue
        for name in element:
            if isinstance(element.get(name, getlink=True), h5py.ExternalLink):
                raise damaged(path, f"{name} lies in another file")
            elements.append(element[name])
            require_few(path, len(elements))


def _claim(dataset: Any) -> int:
    each = TEXT_BYTES if dataset.dtype.kind == "O" else dataset.dtype.itemsize
    return max(prod(dataset.shape or ()), prod(dataset.chunks or ())) * each


def _is_filled(dataset: Any) -> bool:
    """HDF5 reads what was never written as zeros."""
    if dataset.external or dataset.is_virtual:
        return False
    if dataset.chunks is None:
        return bool(dataset.id.get_storage_size())
    expected = prod(-(-n // step) for n, step in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() >= expected
