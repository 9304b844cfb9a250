"""Differential methylation at each site."""

from functools import partial
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks, threads
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.messages import log, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.denoise import MAX_FACTORS
from pybrainmix._stats.model.multiple import benjamini_hochberg, inflation
from pybrainmix._stats.model.sites import SiteModel, Summary, concatenate, variances
from pybrainmix._stats.model.tails import f_tail
from pybrainmix.tl._composition import CellTypes
from pybrainmix.tl._design import Model, Study, study
from pybrainmix.tl._hidden_structure import calibrated, donors_of, survey
from pybrainmix.tl._terms import Names

Method = Literal["calibrated", "ols"]

_MIN_TREND_PROBES = 1000


@threads.one_blas_thread()
def differential(
    adata: AnnData,
    variable: str,
    *,
    covariates: Names = (),
    technical: Names = (),
    model: Model = "M2",
    method: Method = "calibrated",
    cell_types: CellTypes = None,
    block: str | None = None,
    reference: object = None,
    max_factors: int = MAX_FACTORS,
    trend: bool = True,
) -> pd.DataFrame:
    """Test each probe for an effect of a variable, in each cell type or in the bulk.

    With proportions w, variable x and covariates z, a probe's beta is modelled as

        M1:  a + b·x + c·z        M3:  Σ aₖwₖ + b·x + c·z        M2:  Σ (aₖ + bₖ·x)wₖ + c·z

    Each probe uses the samples that it has.

    Parameters
    ----------
    adata
        Betas and, for M2 and M3, `obsm["proportions"]`. It is not changed.
    variable
        A column of `obs`: two groups, more, or a number.
    covariates
        Columns to adjust for. Under "calibrated" they may act differently in each cell type.
    technical
        Columns that act on the bulk alone, such as slide or plate.
    model
        "M2" tests each cell type. "M3" tests the bulk, adjusted for composition; "M1" does not
        adjust.
    method
        "calibrated" takes the error out of the proportions, adjusts for hidden factors and
        moderates the variances. "ols" is plain least squares, as R's `lm`.
    cell_types
        By default neurons and glia where the panel classes its types, else each column.
        "all" tests each column, and a mapping such as `{"glia": ["Astro", "Oligo"], ...}` merges.
    block
        A column, such as the donor, whose samples are not independent.
    reference
        The level that the others are compared with. By default it is a categorical's first; for
        text, a word such as "control", or else the first in order.
    max_factors
        The most hidden factors that "calibrated" adjusts M2 and M3 for.
    trend
        Whether "calibrated", given 1,000 probes or more, lets a probe's prior variance depend on
        its mean and on how much the cell types differ there. Without, it is limma's default.

    Returns
    -------
    DataFrame
        A row per contrast, cell type and probe: `probe`, `cell_type`, `contrast`, `estimate`
        (a difference in beta), `se`, `t`, `df`, `p_value`, `fdr` (within the cell type and
        contrast) and `n`; `chrom`, `pos` and `gene` where known; for M2, `p_joint` and
        `fdr_joint`, for an effect in any cell type; and `impossible`, true where the estimate
        would move a beta by more than 1. `attrs` holds `inflation` by contrast and cell type,
        the `genome_build` and the model.
    """
    require_choice("method", method, get_args(Method))
    betas = container.betas(adata)
    is_calibrated = method == "calibrated"
    planned = study(
        adata,
        variable,
        covariates=covariates,
        technical=technical,
        model=model,
        cell_types=cell_types,
        block=block,
        reference=reference,
        interactions=is_calibrated,
    )
    sample = survey(betas)
    if is_calibrated:
        planned = calibrated(planned, betas, max_factors)
    columns = fit_sites(planned, betas, sample, is_calibrated, trend)
    table = _table(adata, planned, columns)
    each = iter(map(inflation, columns["p_value"]))
    inflated = {
        c: {name: next(each) for name in planned.cell_types} for c in planned.variable.labels
    }
    table.attrs = describe(adata, planned, model, method) | {"inflation": inflated}
    for contrast, by_type in inflated.items():
        factors = ", ".join(f"{name} {value:.2f}" for name, value in by_type.items())
        log.info("Genomic inflation for %s: %s.", contrast, factors)
    return table


def describe(adata: AnnData, planned: Study, model: str, method: str) -> dict[str, object]:
    """Return what a result table says of itself in `attrs`."""
    return {
        "variable": planned.variable.name,
        "reference": next(iter(planned.variable.levels), None),
        "model": model,
        "method": method,
        "genome_build": provenance.info(adata)["genome_build"],
        "proportion_change": planned.proportion_change,
        "hidden_factors": planned.design.n_factors,
        "curved": planned.design.random is not None,
    }


def fit_sites(
    planned: Study, betas: Matrix, sample: Array, moderated: bool, trend: bool
) -> dict[str, Array]:
    """Return the numeric columns of the site table, each effects × probes."""
    trend = trend and moderated and betas.shape[1] >= _MIN_TREND_PROBES
    model = SiteModel(planned.design, donors_of(planned, sample), trend=trend)
    summary = concatenate(blocks.over_probes(partial(_fit, model), betas, label="Fitting sites"))
    variance, df = variances(summary, moderated=moderated)

    names = ["se", "t", "df", "p_value", "fdr"] + ["p_joint", "fdr_joint"] * planned.design.specific
    columns = {name: np.empty_like(summary.estimate) for name in names}

    def test_effect(k: int) -> None:
        error, columns["df"][k] = model.error(variance, df, np.array([k]))
        known = ~np.isnan(summary.estimate[k])
        columns["se"][k] = np.sqrt(np.where(known, summary.unscaled[k] * error, np.nan))
        columns["t"][k] = summary.estimate[k] / columns["se"][k]
        columns["p_value"][k] = p = f_tail(columns["t"][k] ** 2, 1, columns["df"][k])
        columns["fdr"][k] = benjamini_hochberg(p)

    def test_jointly(i: int) -> None:
        effects, count = model.contrasts[i], summary.n_explaining[i]
        error, joint_df = model.error(variance, df, effects)
        f = summary.explained[i] / np.where(count > 0, count * error, np.nan)
        columns["p_joint"][effects] = p = f_tail(f, count, joint_df)
        columns["fdr_joint"][effects] = benjamini_hochberg(p)

    tests = [partial(test_effect, k) for k in range(model.contrasts.size)]
    if planned.design.specific:
        tests += [partial(test_jointly, i) for i in range(len(model.contrasts))]
    threads.for_each(lambda test: test(), tests, "Testing")
    n = np.broadcast_to(summary.n, summary.estimate.shape)
    return {"estimate": summary.estimate, **columns, "n": n}


def _fit(model: SiteModel, _: int, values: Array) -> Summary:
    return model.summarise(values)


def _table(adata: AnnData, planned: Study, columns: dict[str, Array]) -> pd.DataFrame:
    n_effects, n_probes = columns["estimate"].shape
    probe = np.tile(np.arange(n_probes), n_effects)
    reach = np.ptp(planned.variable.values, axis=0).repeat(len(planned.cell_types))
    flat = {name: values.ravel() for name, values in columns.items()}
    joint = {name: flat.pop(name) for name in list(flat) if name.endswith("_joint")}
    table: dict[str, object] = {
        "probe": adata.var_names.array.take(probe),
        **planned.effect_names(np.arange(n_effects).repeat(n_probes)),
        **flat,
        **{c: adata.var[c].array.take(probe) for c in ("chrom", "pos", "gene") if c in adata.var},
        **joint,
        "impossible": (np.abs(columns["estimate"]) * reach[:, None] > 1).ravel(),
    }
    return pd.DataFrame(table, copy=False)
