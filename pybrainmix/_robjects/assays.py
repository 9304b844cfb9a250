"""An assay as a samples × probes array, whether R held it in memory or in an HDF5 file."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pybrainmix._robjects.frames import is_frame, to_floats, to_frame
from pybrainmix._robjects.limits import Allowance
from pybrainmix._robjects.value import NA_INTEGER, RValue
from pybrainmix._stats import Array

_RELABELLED = {"DelayedMatrix", "HDF5Matrix", "DelayedSetDimnames", "DelayedDimnames"}


def is_numeric(value: RValue) -> bool:
    """Tell whether the value is a matrix of numbers."""
    return value.type in {"double", "integer"} and len(value.shape) == 2


def to_array(assay: RValue, folder: Path) -> Array:
    """Copy an assay to float32. `folder` is where its HDF5 file is sought first."""
    kind = assay.describe()
    if is_numeric(assay):
        return to_floats(assay)
    if is_frame(assay):
        return np.ascontiguousarray(to_frame(assay).to_numpy(np.float32, na_value=np.nan).T)
    if kind in _RELABELLED:
        return to_array(assay.slot("seed"), folder)
    if kind == "DelayedSubset":
        values = to_array(assay.slot("seed"), folder)
        for axis, index in zip((1, 0), assay.slot("index").data, strict=True):
            if index and len(index.data) > values.shape[axis]:
                raise ValueError("An assay repeats its probes or samples. Keep one of each in R.")
            values = values.take(index.data.astype(np.intp) - 1, axis) if index else values
        return values
    if kind == "HDF5ArraySeed":
        return _read_hdf5(Path(assay.text("filepath")[0]), assay.text("name")[0], folder)
    raise ValueError(
        f"An assay is stored as {kind}, which only R can compute. Load the object in R and "
        "pass it to pybrainmix.r.to_anndata, or save it after as.matrix()."
    )


def _read_hdf5(path: Path, name: str, folder: Path) -> Array:
    import h5py

    found = next((p for p in (folder / path, folder / path.name) if p.is_file()), None)
    if found is None:
        raise FileNotFoundError(f"The assays are in {path}, which is missing. Put it in {folder}.")
    with h5py.File(found) as file:
        dataset = file[name]  # HDF5 lists R's dimensions in reverse, which is our order
        Allowance(found.stat().st_size).spend(4 * dataset.size)
        values: Array = dataset.astype(np.float32)[()]
        if dataset.dtype == np.int32:
            values[values == NA_INTEGER] = np.nan
    return values
