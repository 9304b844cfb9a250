"""What an AnnData takes along in an R object's metadata: its record and `obsm`."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._robjects.frames import is_frame, to_floats, to_frame
from pybrainmix._robjects.value import NULL, RValue

PROPORTION_COLUMNS = "proportion_columns"
"""Lists the columns of colData that hold `obsm["proportions"]`."""


def proportion_columns(adata: AnnData) -> pd.DataFrame:
    """Return the proportions under names that `obs` does not use: the cell types', if it can."""
    proportions = adata.obsm.get("proportions")
    if not isinstance(proportions, pd.DataFrame):
        return adata.obs[[]]
    proportions = proportions.rename(columns=str)
    while proportions.columns.isin(adata.obs.columns).any():
        proportions = proportions.add_prefix("proportion_")
    return proportions


def set_proportions(adata: AnnData, proportions: pd.DataFrame) -> None:
    """Store proportions from R. If it changed them, the old intervals no longer hold."""
    if not np.array_equal(proportions, adata.obsm.get("proportions", ()), equal_nan=True):
        adata.obsm["proportions"] = proportions
        for key in ("proportions_lower", "proportions_upper"):
            adata.obsm.pop(key, None)


def record(adata: AnnData) -> str:
    """Write `uns["pybrainmix"]` as one string, which R has no reason to change."""
    return json.dumps(provenance.info(adata), default=_encode)


def is_ours(value: RValue) -> bool:
    """Tell whether an R object began as an AnnData."""
    return provenance.KEY in value.slot("metadata").members()


def restore(adata: AnnData, value: RValue) -> None:
    """Put back what such an object carries.

    R does not subset metadata, so `obsm` is matched to the samples by name.
    """
    metadata = value.slot("metadata").members()
    carried = json.loads(metadata[provenance.KEY].text()[0], object_hook=_decode)
    fresh = {
        key: item
        for key, item in provenance.info(adata).items()
        if key != "steps" and not (isinstance(item, str) and item == provenance.UNKNOWN)
    }
    provenance.update(adata, **(carried | fresh))

    for name, item in metadata.get("obsm", NULL).members().items():
        table = to_frame(item) if is_frame(item) else None
        names = pd.Index(item.slot("dimnames").data[1].text()) if table is None else table.index
        rows = names.get_indexer(adata.obs_names)
        if name in adata.obsm or (rows < 0).any():
            continue
        if table is None:
            adata.obsm[name] = to_floats(item, float)[rows].astype(item.text("dtype")[0])
        else:
            adata.obsm[name] = table.take(rows)

    columns = metadata.get(PROPORTION_COLUMNS, NULL).text()
    if columns and set(columns) <= set(adata.obs.select_dtypes("number")):
        cell_types = metadata[PROPORTION_COLUMNS].text("names")
        set_proportions(adata, adata.obs[columns].set_axis(cell_types, axis=1))
        adata.obs = adata.obs.drop(columns=columns)


def _encode(value: Any) -> object:
    if isinstance(value, pd.DataFrame):
        columns = {name: column.to_numpy() for name, column in value.items()}
        return {"__columns__": columns, "index": value.index.tolist()}
    if isinstance(value, np.ndarray):
        return {"__values__": value.tolist(), "dtype": value.dtype.str}
    return value.item() if isinstance(value, np.generic) else str(value)


def _decode(item: dict[str, Any]) -> object:
    if "__columns__" in item:
        return pd.DataFrame(item["__columns__"], item["index"])
    return np.array(item["__values__"], item["dtype"]) if "__values__" in item else item
