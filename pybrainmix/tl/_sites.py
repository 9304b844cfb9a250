"""Differential methylation at each site."""

import numpy as np
import pandas as pd

from pybrainmix._core.compute import threads
from pybrainmix._core.messages import log
from pybrainmix._stats import Array
from pybrainmix._stats.model.multiple import benjamini_hochberg, inflation
from pybrainmix._stats.model.sites import SiteModel, concatenate
from pybrainmix.tl._hidden_structure import Analysis

_MIN_TREND_PROBES = 1000


def site_table(analysis: Analysis, probes: pd.DataFrame, trend: bool) -> pd.DataFrame:
    """Return a row for each contrast, cell type and probe."""
    study, columns = analysis.study, site_columns(analysis, trend)
    n_effects, n_probes = columns["estimate"].shape
    probe = np.tile(np.arange(n_probes), n_effects)
    values = study.variable.values
    reach = np.ones(len(study.contrasts)) if study.variable.levels else np.ptp(values, axis=0)
    reach = reach.repeat(len(study.cell_types)) * (analysis.betas.scale == "beta")
    flat = {name: each.ravel() for name, each in columns.items()}
    together = {
        name: flat.pop(name) for name in list(flat) if name.endswith(("_joint", "_overall"))
    }
    table = pd.DataFrame(
        {
            "probe": probes.index.array.take(probe),
            **study.effect_names(np.arange(n_effects).repeat(n_probes)),
            **flat,
            **{name: column.array.take(probe) for name, column in probes.items()},
            **together,
            "impossible": (np.abs(columns["estimate"]) * reach[:, None] > 1).ravel(),
        },
        copy=False,
    )
    each = iter(map(inflation, columns["p_value"]))
    inflated = {c: {name: next(each) for name in study.cell_types} for c in study.contrasts}
    for contrast, by_type in inflated.items():
        factors = ", ".join(f"{name} {value:.2f}" for name, value in by_type.items())
        log.info("Genomic inflation for %s: %s.", contrast, factors)
    table.attrs["inflation"] = inflated
    return table


def site_columns(analysis: Analysis, trend: bool = True) -> dict[str, Array]:
    """Return the numeric columns of the site table, each effects × probes."""
    trend = trend and analysis.calibrated and analysis.betas.n_probes >= _MIN_TREND_PROBES
    model = SiteModel(analysis.design, analysis.donors(analysis.design), trend=trend)
    summary = concatenate(analysis.betas.over_blocks(model.summarise, "Fitting sites"))
    columns = model.test(summary, moderated=analysis.calibrated)
    names = ["estimate", "se", "t", "df", "p_value", "fdr", "n"]
    names += ["p_joint", "fdr_joint", "p_overall", "fdr_overall"]
    for p, fdr in (("p_value", "fdr"), ("p_joint", "fdr_joint"), ("p_overall", "fdr_overall")):
        if p in columns:
            columns[fdr] = np.array(
                list(threads.in_threads(benjamini_hochberg, [*columns[p]], "FDR"))
            )
    return {name: columns[name] for name in names if name in columns}
