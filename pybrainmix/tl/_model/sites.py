"""Differential methylation at each site."""

from functools import partial

import numpy as np
import pandas as pd

from pybrainmix._core.compute import threads
from pybrainmix._stats import Array
from pybrainmix._stats.model.multiple import inflation
from pybrainmix._stats.model.sites import arranged, concatenate, p_values
from pybrainmix.tl._model.analysis import Analysis
from pybrainmix.tl._model.attribution import false_discovery_rates

_FIRST = "estimate", "se", "t", "df", "p_value", "fdr", "n"
_LAST = (
    *("fdr_site", "changed_in", "p_joint", "fdr_joint"),
    *("estimate_shared", "se_shared", "p_shared", "p_overall", "fdr_overall"),
)


def site_table(
    analysis: Analysis, probes: pd.DataFrame, chosen: Array | None, **variances: bool
) -> pd.DataFrame:
    """Return a row for each contrast, cell type and probe."""
    study, columns = analysis.study, site_columns(analysis, chosen, **variances)
    columns |= false_discovery_rates(columns, study.cell_types, screen=analysis.calibrated)
    probes = probes if chosen is None else probes.iloc[chosen]
    n_effects, n_probes = columns["estimate"].shape
    probe = np.tile(np.arange(n_probes), n_effects)
    values = study.variable.values
    reach = np.ones(len(study.contrasts)) if study.variable.levels else np.ptp(values, axis=0)
    reach = reach.repeat(len(study.cell_types)) * (analysis.betas.scale == "beta")
    flat = {name: each.ravel() for name, each in columns.items()}
    table = pd.DataFrame(
        {
            "probe": probes.index.array.take(probe),
            **study.effect_names(np.arange(n_effects).repeat(n_probes)),
            **{name: flat[name] for name in _FIRST},
            **{name: column.array.take(probe) for name, column in probes.items()},
            **{name: flat[name] for name in _LAST if name in flat},
            "impossible": (np.abs(columns["estimate"]) * reach[:, None] > 1).ravel(),
        },
        copy=False,
    )
    each = iter(map(inflation, columns["p_value"]))
    inflated = {c: {name: next(each) for name in study.cell_types} for c in study.contrasts}
    table.attrs["inflation"] = inflated
    return table


def site_columns(
    analysis: Analysis, chosen: Array | None = None, **variances: bool
) -> dict[str, Array]:
    """Return the estimates and tests of all probes or of chosen ones, each effects × probes."""
    model = analysis.site_model(**variances)
    parts = analysis.betas.over_blocks(model.statistics, "Fitting sites", chosen)
    found = concatenate(parts, len(analysis.betas.probes if chosen is None else chosen))
    p = threads.in_threads(partial(p_values, found), range(len(found.f)), "Testing")
    return arranged(model, found, np.array(list(p)))
