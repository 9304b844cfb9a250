"""Fit a model and ask it one question."""

from collections.abc import Collection
from typing import Any, Literal

import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from pybrainmix._core.messages import require_choice
from pybrainmix._stats.regions.smoothers import Smoother
from pybrainmix.tl._model.bumphunter import Cutoff
from pybrainmix.tl._model.fit import fit


def differential(
    adata: AnnData,
    variable: str,
    *,
    probes: Collection[str] | None = None,
    trend: bool = True,
    robust: bool = True,
    **design: Any,
) -> pd.DataFrame:
    """Test each probe for an effect of a variable, in each cell type or in the bulk.

    This is `fit(adata, variable, **design).sites(...)`. `fit` describes the design, and
    `Fit.sites` the table.
    """
    return fit(adata, variable, **design).sites(probes=probes, trend=trend, robust=robust)


def bumphunt(
    adata: AnnData,
    variable: str,
    *,
    method: Literal["calibrated", "ols", "bumphunter"] = "calibrated",
    n_resamples: int = 1000,
    seed: int = 0,
    max_gap: int = 500,
    cutoff: Cutoff = None,
    smoother: Smoother | None = None,
    permutations: ArrayLike | None = None,
    **design: Any,
) -> pd.DataFrame:
    """Find regions in which a variable changes methylation, in each cell type or in the bulk.

    This is `fit(adata, variable, **design).regions(...)`. With `method="bumphunter"` it is
    `Fit.bumphunter`, which gives the numbers of R's package and takes `cutoff`, `smoother` and
    `permutations`.
    """
    require_choice("method", method, ("calibrated", "ols", "bumphunter"))
    shared = {"n_resamples": n_resamples, "seed": seed, "max_gap": max_gap}
    if method == "bumphunter":
        return fit(adata, variable, method="ols", **design).bumphunter(
            cutoff=cutoff, smoother=smoother, permutations=permutations, **shared
        )
    if any(given is not None for given in (cutoff, smoother, permutations)):
        raise ValueError("cutoff, smoother and permutations belong to method='bumphunter'.")
    return fit(adata, variable, method=method, **design).regions(**shared)


def calibrate(
    adata: AnnData,
    variable: str,
    *,
    alpha: float = 0.05,
    power: float = 0.8,
    n_resamples: int = 40,
    seed: int = 0,
    **design: Any,
) -> pd.DataFrame:
    """Measure a design's false-positive rate, and the smallest effect that it can detect.

    This is `fit(adata, variable, **design).calibrate(...)`, which describes the table.
    """
    fitted = fit(adata, variable, **design)
    return fitted.calibrate(alpha=alpha, power=power, n_resamples=n_resamples, seed=seed)
