"""R's phenotype tables as `obs`: slides and positions, and joining by name."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api import types

from pybrainmix._core import container
from pybrainmix._core.messages import listing, warn
from pybrainmix._core.slides import slide_positions_in
from pybrainmix._robjects.columns import set_obs, typed_obs, with_storable_names

_PLACE = {
    "slide": r"slide|sentrix.?(id|barcode)",
    "position": r"position|array|sentrix.?(position|location)|sample.section",
}
_PREFIX = re.compile(r"^.*[/\\](?=\d+_R\d)|^X(?=\d)")


def with_slide_positions(obs: pd.DataFrame) -> pd.DataFrame:
    """Add `slide` and `position` as text, from minfi's columns or else the sample names."""
    in_names = slide_positions_in(obs.index.astype(str), obs.index)
    places = {}
    for role, pattern in _PLACE.items():
        stated = [name for name in obs if re.fullmatch(pattern, str(name), re.IGNORECASE)]
        if stated and obs[stated[0]].notna().any():
            places[role] = _as_text(obs[role if role in obs else stated[0]])
        elif in_names[role].notna().all():
            places[role] = in_names[role]
    return obs.assign(**places)


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype(str).str.strip()
    if types.is_float_dtype(column):
        text = text.str.removesuffix(".0")
    return text.where(column.notna())


def match(table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Return the rows that name these samples, indexed by sample; possibly none.

    The names may stand in the row names or in any column: whichever holds the most.
    """
    wanted = pd.Series(samples, _comparable(samples.to_series()))
    best = max(_keys(table), key=lambda key: key[key.isin(wanted.index)].nunique())
    found = best.isin(wanted.index).to_numpy()
    if len(repeated := best[found & best.duplicated()]):
        raise ValueError(f"The phenotype table has more than one row for {listing(repeated)}.")
    return table[found].set_axis(pd.Index(wanted[best[found]].to_numpy()))


def _keys(table: pd.DataFrame) -> Iterator[pd.Series]:
    # Row numbers are no names: to match on them would be to join by position.
    names = table.index.to_series().reset_index(drop=True)
    yield _comparable(names.where([not isinstance(table.index, pd.RangeIndex)] * len(names)))
    placed = with_slide_positions(table).reset_index(drop=True)
    if {"slide", "position"} <= set(placed):
        yield placed["slide"] + "_" + placed["position"]
    for _, column in placed.items():
        yield _comparable(column)


def _comparable(names: pd.Series) -> pd.Series:
    """Drop the folder of a Basename, and the X that R puts before a leading digit."""
    return _as_text(names).astype("string").str.replace(_PREFIX, "", regex=True).astype(object)


def with_phenotypes(adata: AnnData, table: pd.DataFrame) -> AnnData:
    """Join a table to `obs` by sample name. Samples without a row are left out, with a warning."""
    rows = match(with_storable_names(table), adata.obs_names)
    if not len(rows):
        raise ValueError(
            f"The sample names ({listing(adata.obs_names, 3)}) are not in the row names or any "
            f"column of the phenotype table ({listing(table.columns)})."
        )
    kept = adata.obs_names.isin(rows.index)
    if not kept.all():
        warn(f"Left out, as the phenotype table has no row for {listing(adata.obs_names[~kept])}.")
        adata = container.subset(adata, kept, np.ones(adata.n_vars, bool))
    own = typed_obs(adata).drop(columns=rows.columns, errors="ignore")
    set_obs(adata, with_slide_positions(pd.concat([own, rows.loc[own.index]], axis=1)))
    return adata
