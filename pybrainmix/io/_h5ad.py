"""h5ad files: checked before they are read, and written so that a full disk is an error."""

import io
import posixpath
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import anndata
import h5py
from anndata import AnnData
from anndata.experimental import write_dispatched

from pybrainmix._core.files import atomic
from pybrainmix._core.messages import damaged, reading
from pybrainmix.io._stored_size import TEXT_BYTES, require_few, require_plausible

_LARGEST_TABLE = 2**24


def read_h5ad(path: Path, only: Collection[str] | None = None) -> AnnData:
    """Read a file or `only` some slots, unless it is damaged or claims more than it holds."""
    with reading(path):
        with h5py.File(path, "r") as file:
            if not all(key in file for key in ("obs", "var")):
                raise damaged(path, "it lacks obs or var, so it is not AnnData")
            datasets = list(_datasets(path, file))
            require_plausible(path, sum(map(_claim, datasets)), path.stat().st_size)
            for dataset in datasets:
                if dataset.size and not _is_filled(dataset):
                    raise damaged(path, f"part of {dataset.name} was never written")
            if only is not None:
                return AnnData(
                    **{key: anndata.io.read_elem(file[key]) for key in only if key in file}
                )
        return anndata.read_h5ad(path)


class _Unfailing(io.FileIO):
    """A file that keeps a failure to itself, since HDF5 crashes the process after one.

    HDF5 reads its own tables back, so from then on all but the matrices is kept in memory.
    """

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.failure: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, content: Any) -> int:
        start, rest = self.tell(), (whole := memoryview(content).cast("B"))
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        if rest and len(whole) <= _LARGEST_TABLE:
            self._unwritten.append((start, bytes(whole)))
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        for offset, content in self._unwritten:
            low, high = max(start, offset), min(start + len(view), offset + len(content))
            if low < high:
                view[low - start : high - start] = content[low - offset : high - offset]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return size or 0


@contextmanager
def _extended(path: Path) -> Iterator[Any]:
    """Open a file, new or not, to add to it."""
    is_new = not path.exists()
    with _Unfailing(path, "w+" if is_new else "r+") as target:
        try:
            with (
                h5py.File(target, "w" if is_new else "r+") as file,
                anndata.settings.override(allow_write_nullable_strings=True),
            ):
                yield file
        finally:
            if target.failure:
                raise target.failure


def write_h5ad(adata: AnnData, path: Path) -> None:
    """Write what `AnnData.write_h5ad` does, whole or not at all."""
    with atomic(path) as draft:
        complete_h5ad(adata, draft)


def begin_h5ad(parts: dict[str, Any], draft: Path) -> None:
    """Move parts such as "X" or "layers/meth" from a dict into a file for `complete_h5ad`."""
    with _extended(draft) as file:
        if "layers" not in file:
            anndata.io.write_elem(file, "layers", {})
        for name in list(parts):  # One at a time, so that the next can reuse its memory.
            anndata.io.write_elem(file, name, parts.pop(name))


def complete_h5ad(adata: AnnData, draft: Path) -> None:
    """Write the parts of the container that the file lacks: all of them, if it is new."""
    adata.strings_to_categoricals()
    with _extended(draft) as file:

        def unless_written(write: Any, group: Any, key: str, element: Any, **more: Any) -> None:
            if posixpath.join(group.name, key).removeprefix("/whole/") not in begun:
                write(group, key, element, dataset_kwargs=more["dataset_kwargs"])

        begun = set(file)
        # At the root, anndata would first clear the file.
        write_dispatched(file, "whole", adata, unless_written)
        whole = file["whole"]
        if adata.raw is None:
            whole.pop("raw", None)  # Older readers do not know an empty element.
        file.attrs.update(whole.attrs)
        for name in sorted(set(whole) - begun):
            file.move(f"whole/{name}", name)
        del file["whole"]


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
