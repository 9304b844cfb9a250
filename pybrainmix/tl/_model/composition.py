"""The cell types that a model tests, from `obsm["proportions"]`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.messages import listing, option, require_choice
from pybrainmix._stats import Array
from pybrainmix.tl._model.terms import as_list

CellTypes = Literal["all"] | Mapping[str, str | Sequence[str]] | None

_RAREST = 0.01


def composition(adata: AnnData, cell_types: CellTypes) -> pd.DataFrame:
    """Return samples × cell types to test, each row summing to one."""
    merged = _merged(adata, cell_types)
    if (rare := merged.mean() < _RAREST).any():
        raise ValueError(
            f"The proportion of {listing(merged.columns[rare])} is 0 or near it (under {_RAREST} "
            "on average), so it cannot be modelled. Merge it with another type by "
            + option("cell_types")
            + "."
        )
    return merged


def _merged(adata: AnnData, cell_types: CellTypes) -> pd.DataFrame:
    given = _proportions(adata)
    described = provenance.info(adata).get("cell_types")
    if described is None or set(described.index) != set(given.columns):
        described = pd.DataFrame({"class": "", "overlapping": False}, given.columns)
    groups = _groups(cell_types, list(given.columns), described["class"].astype(str))

    overlapping = set(described.index[described["overlapping"]])
    if not any(overlapping <= set(members) for members in groups.values()):
        raise ValueError(
            f"{listing(sorted(overlapping))} share cells, so their effects cannot be told apart. "
            "Merge them with " + option("cell_types") + ", or leave it at its default."
        )
    merged = pd.DataFrame({name: given[members].sum(axis=1) for name, members in groups.items()})
    if merged.shape[1] < 2:
        raise ValueError("The model needs the proportions of at least two cell types.")
    return merged.div(merged.sum(axis=1), axis=0)


def known_composition(adata: AnnData, rows: Array, cell_types: CellTypes) -> Array | None:
    """Return the proportions of some samples without the rare types, if two types remain.

    M1 does not use them, but its null studies keep the composition wherever it is known.
    """
    with suppress(ValueError):
        merged = _merged(adata, cell_types).iloc[rows]
        common = merged.loc[:, merged.mean() >= _RAREST].to_numpy()
        if common.shape[1] > 1 and (common.sum(axis=1) > 0).all():
            return common / common.sum(axis=1, keepdims=True)
    return None


def _proportions(adata: AnnData) -> pd.DataFrame:
    if "proportions" not in adata.obsm:
        raise ValueError(
            "This model needs obsm['proportions']. Run tl.deconvolve first, or use "
            + option("model", "M1")
            + "."
        )
    given = pd.DataFrame(adata.obsm["proportions"], adata.obs_names).rename(columns=str)
    if list(given.columns) == list(getattr(adata.obsm.get("best_estimates"), "columns", [])):
        raise ValueError(
            "obsm['proportions'] holds the best_estimates, which overlap and do not sum to one. "
            "Use them as covariates, and deconvolve with one panel for this model."
        )
    given = given.astype(float)
    if (bad := ~np.isfinite(given).all(axis=1) | (given.sum(axis=1) <= 0)).any():
        raise ValueError(
            f"The proportions of {listing(given.index[bad])} are missing or all 0. "
            "Leave those samples out."
        )
    return given


def _groups(cell_types: CellTypes, columns: list[str], classes: pd.Series) -> dict[str, list[str]]:
    """Return the columns that make up each type to test."""
    if cell_types is None and (classes != "").all() and classes.nunique() > 1:
        cell_types = dict(classes.sort_values(ascending=False, kind="stable"))
    if not isinstance(cell_types, Mapping):
        if cell_types not in (None, "all"):
            raise ValueError(
                "cell_types must be 'all', or a mapping such as {'neuron': ['NeuNPos'], "
                f"'glia': [...]}}, not {cell_types!r}."
            )
        return {column: [column] for column in columns}
    return merged_types(cell_types, columns)


def merged_types(
    cell_types: Mapping[str, str | Sequence[str]], columns: list[str]
) -> dict[str, list[str]]:
    """Read a mapping from types to their columns, or from columns to their types."""
    groups: dict[str, list[str]] = {}
    if set(cell_types) <= set(columns) and all(isinstance(v, str) for v in cell_types.values()):
        for column, name in cell_types.items():
            groups.setdefault(str(name), []).append(column)
    else:
        groups = {name: as_list(members) for name, members in cell_types.items()}
    used = Counter(member for members in groups.values() for member in members)
    for member in used:
        require_choice("cell type", member, columns)
    if wrong := [column for column in columns if used[column] != 1]:
        raise ValueError(f"cell_types must use each column exactly once: {listing(wrong)}.")
    return groups
