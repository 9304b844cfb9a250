"""Differentially methylated regions across cohorts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pybrainmix._core.compute import threads
from pybrainmix._core.messages import option
from pybrainmix._stats.model.meta import Method
from pybrainmix.tl._meta import pooling
from pybrainmix.tl._meta.cohorts import Cohorts, by_name
from pybrainmix.tl._meta.from_fits import regions_of_fits
from pybrainmix.tl._meta.from_tables import regions_of_tables
from pybrainmix.tl._model.fitted_model import Fit


@threads.one_blas_thread()
def meta_regions(
    fits: Cohorts[Fit] | Cohorts[pd.DataFrame],
    *,
    n_resamples: int = 1000,
    seed: int = 0,
    max_gap: int = 500,
    method: Method = "reml",
    bacon: bool = False,
    genome_build: str | None = None,
) -> pd.DataFrame:
    """Find the regions that change in the same direction across cohorts.

    Given fits, the cohorts' smoothed effects are pooled and judged by resampling within each
    cohort. Given site tables, windows of neighbouring sites are judged with an allowance for their
    correlation, which costs power. Either way, cohorts may be on different arrays, and strata are
    pooled with those of the same name.

    Parameters
    ----------
    fits
        Each cohort's `Fit`, or each cohort's whole site table, in a list or by name.
    n_resamples, seed
        For fits. The smallest attainable `fwer` is 1 / (n_resamples + 1).
    max_gap
        A region spans no gap longer than this many bases.
    method
        How the cohorts' effects in a region are pooled, as in `meta_analyze`. The search for
        regions, and so `fwer`, does not depend on it.
    bacon
        For tables: whether to take each cohort's bias and inflation out first.
    genome_build
        As in `meta_analyze`.

    Returns
    -------
    DataFrame
        Candidate regions, strongest first, as from `Fit.regions`: `fwer` covers the genome, all
        cell types and all contrasts. `estimate` is pooled, and has `se`, `df`, `ci_low`, `ci_high`,
        `tau2`, `q`, `q_p_value`, `i2`, `direction`, `n_cohorts` and `n` as in `meta_analyze`. Each
        cohort has `estimate_<name>`, `se_<name>`, `df_<name>`, `n_<name>` and `weight_<name>`.
    """
    chosen = pooling.checked_method(method)
    if n_resamples < 1 or max_gap < 0:
        raise ValueError("n_resamples must be positive, and max_gap not negative.")
    named: Mapping[str, Any] = by_name(fits, "fits or of site tables")
    fitted = [isinstance(each, Fit) for each in named.values()]
    if not any(fitted):
        return regions_of_tables(named, max_gap, chosen, bacon, genome_build)
    if not all(fitted):
        raise ValueError(
            f"Cohort {list(named)[np.argmin(fitted)]} is no fit, and others are. Where a cohort "
            "has only a table, pass tables for all: `fit.sites()`."
        )
    if bacon:
        raise ValueError(
            option("bacon", True)
            + " corrects site tables. Resampling learns its own null from fits."
        )
    return regions_of_fits(named, n_resamples, seed, max_gap, chosen, genome_build)
