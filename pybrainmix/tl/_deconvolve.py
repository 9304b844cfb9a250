"""Cell-type proportions of bulk samples."""

from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import panels
from pybrainmix._core import blocks, container, provenance
from pybrainmix._core.messages import listing, log, require_choice, warn
from pybrainmix._stats import Array
from pybrainmix._stats.projection import (
    normal_equations,
    reconstruction_error,
    solve_nonnegative,
)
from pybrainmix.panels import Panel

Method = Literal["auto", "houseman"]

MIN_MARKERS = 5
CETYGO_LIMIT = 0.1


def deconvolve(
    adata: AnnData, panel: Panel | str = "brain-1-anova", *, method: Method = "auto"
) -> None:
    """Estimate each sample's cell-type proportions, in place.

    Houseman's projection minimises ‖y − Xw‖² over w ≥ 0, where y holds a sample's betas at the
    markers that it has and X the panel's means. The proportions need not sum to one.

    Parameters
    ----------
    adata
        Gains `obsm["proportions"]`; `obs["cetygo"]`, the root mean square difference between a
        sample and its reconstruction, above 0.1 where the panel does not fit; and
        `obs["markers_missing"]`.
    panel
        A Panel, or the name of a published one.
    method
        "houseman", or "auto" for the panel's default.
    """
    require_choice("method", method, get_args(Method))
    panel = panels.load(panel) if isinstance(panel, str) else panel
    betas, profiles = _markers(adata, panel), panel.means.to_numpy()
    present = np.isfinite(betas).sum(axis=1)
    _check_coverage(pd.Series(present, adata.obs_names), panel)

    gram, moment = normal_equations(betas, profiles)
    if (singular := np.linalg.cond(gram) > 1e12).any():
        raise ValueError(
            f"The markers that {listing(adata.obs_names[singular])} have cannot tell the cell "
            f"types of panel {panel.name} apart. Use a panel with fewer types or more markers."
        )
    weights = solve_nonnegative(gram, moment)
    cetygo = reconstruction_error(betas, profiles, weights)
    if (poor := cetygo > CETYGO_LIMIT).any():
        warn(
            f"CETYGO exceeds {CETYGO_LIMIT} for {listing(adata.obs_names[poor])}: panel "
            f"{panel.name} does not fit them, and their proportions are unreliable."
        )

    adata.obsm["proportions"] = pd.DataFrame(weights, adata.obs_names, panel.cell_types)
    adata.obs["cetygo"] = cetygo
    adata.obs["markers_missing"] = len(profiles) - present
    types = panel.cell_types
    cell_types = {
        "label": [panel.labels.get(name, name) for name in types],
        "class": [panel.classes.get(name, "") for name in types],
        "overlapping": [name in panel.overlapping for name in types],
    }
    provenance.update(adata, cell_types=pd.DataFrame(cell_types, types))
    provenance.record(adata, "deconvolve", {"panel": panel.name, "method": "houseman"})


def _markers(adata: AnnData, panel: Panel) -> Array:
    """Return samples × markers, NaN where a marker is absent."""
    columns = adata.var_names.get_indexer(panel.means.index)
    betas = np.full((adata.n_obs, len(columns)), np.nan)
    betas[:, columns >= 0] = blocks.take_probes(container.betas(adata), columns[columns >= 0])
    container.require_beta_scale(betas)
    return betas


def _check_coverage(present: pd.Series, panel: Panel) -> None:
    total = len(panel.means)
    if (few := present < MIN_MARKERS).any():
        raise ValueError(
            f"Fewer than {MIN_MARKERS} of the {total} markers of panel {panel.name} are present "
            f"in {listing(present.index[few])}. Use a panel for this array, or unfiltered data."
        )
    coverage = f"{present.min()} of the {total} markers of panel {panel.name}"
    log.info("Every sample has at least %s.", coverage)
    if (thin := present < total / 2).any():
        warn(f"As few as {coverage} are present, under half, in {listing(present.index[thin])}.")
