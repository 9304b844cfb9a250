"""The Panel type."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pybrainmix._core.messages import listing


@dataclass(frozen=True, eq=False)
class Panel:
    """Mean betas of sorted cell types at their markers.

    Attributes
    ----------
    means
        Markers × cell types.
    name
        What messages and the record of steps call the panel.
    classes
        For each cell type, "neuron" or "glia". The cell-type-specific models test these classes
        by default; without them they test each cell type.
    labels
        A readable label for each cell type.
    overlapping
        Cell types that share cells, so that only their sum means anything.
    """

    means: pd.DataFrame = field(repr=False)
    name: str = "custom"
    classes: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    overlapping: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        means = self.means.astype(float).rename(index=str, columns=str)
        object.__setattr__(self, "means", means)
        if means.shape[1] < 2:
            raise ValueError("A panel needs at least two cell types, as columns.")
        for what, names in (("markers", means.index), ("cell types", means.columns)):
            if not names.is_unique:
                raise ValueError(f"These {what} stand twice: {listing(names[names.duplicated()])}.")
        if (unusable := ~np.isfinite(means).all(axis=1)).any():
            raise ValueError(
                f"These markers lack a mean: {listing(means.index[unusable])}. Leave them out."
            )
        if self.classes and set(self.classes) != set(means.columns):
            raise ValueError(f"classes must name each cell type: {listing(means.columns)}.")

    @property
    def cell_types(self) -> list[str]:
        """The names of the cell types."""
        return list(self.means.columns)
