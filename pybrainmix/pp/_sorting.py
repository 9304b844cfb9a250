"""The maxSD check of sorted nuclei."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import obs, provenance
from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.components import MIN_SAMPLES, Placement, place
from pybrainmix.pp._components import components

_TYPE_COLUMNS = ("celltype", "fraction", "cellfraction")


@one_blas_thread()
def check_sorting(
    adata: AnnData,
    cell_type: str | None = None,
    *,
    donor: str | None = None,
    max_studentised: float = 1.5,
    max_donor_sd: float = 5,
    max_sd: float = 2,
    min_mixing: float | None = 0.15,
) -> None:
    """Flag failed sorts and mislabelled fractions, as Hannon et al. (2024) do, in place.

    A sample's maxSD is its larger distance, in SDs, from its type's mean on the first two
    principal components. Donors whose median maxSD is high had a failed sort. The means and SDs
    are then taken again without them, and each sample is judged.

    Parameters
    ----------
    adata
        Sorted samples of at least two types. Leave bulk tissue and failed assays out.
    cell_type, donor
        Columns of `obs`; by default, those with a usual name. Without donors, only samples are
        judged.
    max_studentised
        Samples farther than this from the rest of their type do not count in its mean and SD.
    max_donor_sd, max_sd
        The limits for a donor's median maxSD, and for a sample's own.
    min_mixing
        By those limits alone, about a quarter of good samples fail. So a sample counts against
        itself or its donor only if it has also come this share of the way to another type, or
        lies farther from its own type than another type does. None gives the published rule.

    Notes
    -----
    Writes to `obs` the verdict `qc_sorting_pass`, with `qc_sorting_max_sd`, `qc_sorting_mixing`,
    `qc_sorting_nearest` (the closest type), `qc_sorting_pc1` and `qc_sorting_pc2`; and, given
    donors, `qc_sorting_donor_sd` and `qc_sorting_donor_pass`.
    """
    limits = {"max_studentised": max_studentised, "max_donor_sd": max_donor_sd, "max_sd": max_sd}
    for name, value in limits.items():
        if not value > 0:
            raise ValueError(f"{name} must be positive, but is {value}.")
    cell_type = obs.choose(adata, cell_type, _TYPE_COLUMNS)
    if cell_type is None:
        raise ValueError("Name the column of sorted cell types with cell_type=.")
    donor = obs.choose(adata, donor, obs.DONOR_COLUMNS)
    donors = None if donor is None else _donor_codes(adata.obs[donor])
    labels = obs.groups(adata, cell_type)
    types, scores = np.asarray(labels.codes, int), _scores(adata, labels, cell_type)

    def strays(placed: Placement) -> Array:
        if min_mixing is None:
            return np.ones(adata.n_obs, bool)
        return (placed.mixing > min_mixing) | placed.adrift

    columns = {"pc1": scores[:, 0], "pc2": scores[:, 1]}
    sorted_well = np.ones(adata.n_obs, bool)
    placed = place(scores, types, sorted_well, max_studentised)
    if donors is not None:
        donor_sd = pd.Series(placed.max_sd).groupby(donors).transform("median").to_numpy()
        straying = pd.Series(strays(placed)).groupby(donors).transform("mean").to_numpy()
        sorted_well = ~((donor_sd > max_donor_sd) & (straying > 0.5))
        columns |= {"donor_sd": donor_sd, "donor_pass": sorted_well}
        # A type keeps its failed donors rather than lose its centre.
        too_few = np.bincount(types, sorted_well)[types] < MIN_SAMPLES
        placed = place(scores, types, sorted_well | too_few, max_studentised)
    passed = sorted_well & ~((placed.max_sd > max_sd) & strays(placed))
    nearest = pd.Categorical.from_codes(placed.nearest, labels.categories)
    columns |= {
        "max_sd": placed.max_sd,
        "mixing": placed.mixing,
        "nearest": nearest,
        "pass": passed,
    }

    kept = adata.obs.drop(columns=adata.obs.filter(regex="^qc_sorting_").columns)
    adata.obs = kept.assign(**{f"qc_sorting_{name}": values for name, values in columns.items()})
    failed = list(adata.obs_names[~passed])
    arguments = {"cell_type": cell_type, "donor": donor, **limits, "min_mixing": min_mixing}
    provenance.record(adata, "check_sorting", {**arguments, "failed_samples": failed})
    if donor is None:
        log.info("No column names the donors, so whole sorts are not judged.")
    named = f": {listing(failed)}" * bool(failed)
    log.info("%d of %d sorted samples fail%s.", len(failed), adata.n_obs, named)


def _donor_codes(values: pd.Series) -> Array:
    """Number the donors. A sample without one is its own."""
    codes = np.asarray(obs.as_groups(values).codes, int)
    return np.where(codes < 0, -1 - np.arange(len(codes)), codes)


def _scores(adata: AnnData, labels: pd.Categorical, column: str) -> Array:
    small = labels.categories[np.bincount(labels.codes) < MIN_SAMPLES]
    found = components(adata) if len(labels.categories) - len(small) >= 2 else None
    if found is None:
        raise ValueError(
            f"check_sorting needs autosomal probes, and two types in column {column!r} with at "
            f"least {MIN_SAMPLES} samples each."
        )
    if (empty := np.isnan(found[0]).any(axis=1)).any():
        raise ValueError(f"{listing(adata.obs_names[empty])} hold no betas. Leave them out.")
    if len(small):
        warn(f"Types with fewer than {MIN_SAMPLES} samples are not judged: {listing(small)}.")
    return found[0]
