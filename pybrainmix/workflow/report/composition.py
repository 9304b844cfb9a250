"""Whether composition differs with the variable."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd

from pybrainmix import tl
from pybrainmix._core import obs
from pybrainmix.tl._model.samples import sample_data
from pybrainmix.workflow import strata
from pybrainmix.workflow.analysis import estimates_in
from pybrainmix.workflow.results import Results


def composition_test(results: Results) -> pd.DataFrame | None:
    """Regress the proportions on the variable, with the run's design, in each stratum."""
    tested = results.tested
    if tested is None or tested.analysis.sorted or "proportions" not in tested.adata.obsm:
        return None
    adata, analysis = tested.adata, tested.analysis
    levels = obs.groups(adata, analysis.by) if analysis.by else pd.Categorical([""] * adata.n_obs)
    tables = []
    for level in levels.categories:
        samples = sample_data(adata, np.flatnonzero(levels == level))
        terms = strata.varying(samples, [*analysis.covariates, *analysis.technical])
        # A proportion that never varies shows in the table, as a row without a p-value.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            table = tl.associate(
                samples,
                analysis.variable,
                covariates=[term for term in terms if not estimates_in([term])],
                outcomes="proportions",
                reference=analysis.reference,
                block=analysis.block,
                contrasts=analysis.contrasts,
            )
            means = pd.DataFrame(samples.obsm["proportions"]).rename(columns=str).mean()
            table["mean"] = table["outcome"].map(means)
            tables.append(table.assign(stratum=level) if analysis.by else table)
    return pd.concat(tables, ignore_index=True) if tables else None
