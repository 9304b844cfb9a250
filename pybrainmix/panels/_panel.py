"""The Panel type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
import pandas as pd

from pybrainmix._core import container
from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import listing, require_choice
from pybrainmix._core.probes import base_names
from pybrainmix._stats.deconvolve.projection import Constraint
from pybrainmix.panels import _format


@dataclass(frozen=True, eq=False)
class Panel:
    """Mean betas of sorted cell types at their markers.

    Attributes
    ----------
    means
        Markers × cell types. EPICv2 suffixes are dropped, and a site's replicates averaged.
    name
        What messages and the record of steps call the panel.
    classes
        For each cell type, "neuron" or "glia". The cell-type-specific models test these classes
        by default; without them they test each cell type.
    labels
        A readable label for each cell type.
    overlapping
        Cell types that share cells, so that only their sum means anything.
    constraint
        What the panel's own solver asks of the proportions.
    covariance
        How samples stray from the means: for each marker a `variance` of its own, then its
        loadings on shared factors. With it, the panel's solver is generalised least squares.
    members
        Where markers are regions, the means of their probes, indexed by marker and probe.
    inflation
        For each cell type, how many times the squared errors of held-out samples exceeded the
        least-squares formula. It sets the width of intervals.
    inflation_df
        The degrees of freedom behind `inflation`.
    """

    means: pd.DataFrame = field(repr=False)
    name: str = "custom"
    classes: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    overlapping: tuple[str, ...] = ()
    constraint: Constraint = "nonnegative"
    covariance: pd.DataFrame | None = field(default=None, repr=False)
    members: pd.DataFrame | None = field(default=None, repr=False)
    inflation: Mapping[str, float] = field(default_factory=dict, repr=False)
    inflation_df: float = field(default=0, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "means", _checked_means(self.means))
        object.__setattr__(self, "overlapping", tuple(self.overlapping))
        require_choice("constraint", self.constraint, get_args(Constraint))
        for what, by_type in (("classes", self.classes), ("inflation", self.inflation)):
            if by_type and set(by_type) != set(self.cell_types):
                raise ValueError(f"{what} must name each cell type: {listing(self.cell_types)}.")
        for cell_type in (*self.labels, *self.overlapping):
            require_choice("cell type", cell_type, self.cell_types)
        if self.covariance is not None and not (
            self.covariance.index.equals(self.means.index)
            and np.isfinite(self.covariance).all(axis=None)
            and (self.covariance.iloc[:, 0] > 0).all()
        ):
            raise ValueError("covariance needs a row for each marker, with a positive variance.")
        if self.members is not None and not (
            set(self.members.index.get_level_values(0)) == set(self.means.index)
            and list(self.members.columns) == self.cell_types
            and np.isfinite(self.members).all(axis=None)
        ):
            raise ValueError("members needs probes for each marker, with each cell type's mean.")

    @property
    def cell_types(self) -> list[str]:
        """The names of the cell types."""
        return list(self.means.columns)

    @property
    def probes(self) -> pd.Index:
        """The probes that the panel reads: its markers, or their members."""
        return self.means.index if self.members is None else self.members.index.get_level_values(1)

    @property
    def method(self) -> str:
        """The solver that `method="auto"` stands for: "gls" or "houseman"."""
        return "houseman" if self.covariance is None else "gls"

    def write(self, path: PathLike) -> None:
        """Write the panel as JSON, gzipped if the name ends in .gz. `panels.read` reads it."""
        _format.write(vars(self), path)


def _checked_means(given: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(given, pd.DataFrame) or given.shape[1] < 2 or given.empty:
        raise ValueError("A panel needs a DataFrame of markers × at least two cell types.")
    if len(given) < given.shape[1]:
        raise ValueError(
            f"A panel has a row per marker and a column per cell type, but this has {len(given)} "
            f"rows and {given.shape[1]} columns. Transpose it, or add markers."
        )
    given = given.rename(index=str, columns=str).rename_axis(index=None, columns=None)
    for what, names in (("markers", given.index), ("cell types", given.columns)):
        if not names.is_unique:
            raise ValueError(f"These {what} stand twice: {listing(names[names.duplicated()])}.")
    means = given.apply(pd.to_numeric, errors="coerce").astype(float)
    if (text := means.isna().all()).any():
        raise ValueError(
            f"A panel's columns hold each cell type's mean betas, but {listing(text.index[text])} "
            "has no numbers. Leave it out."
        )
    if (unusable := ~np.isfinite(means).all(axis=1)).any():
        raise ValueError(
            f"These markers lack a mean: {listing(means.index[unusable])}. Leave them out."
        )
    container.require_beta_scale(means.to_numpy(), "A panel")
    return means.groupby(base_names(means.index), sort=False).mean()
