"""What drives the data: the leading principal components against all that is known of a sample."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import fdtrc

from pybrainmix._core import obs
from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.messages import listing, log, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix.pp._components import components
from pybrainmix.tl._model.terms import Names, as_list, term

_FROM_COMPONENTS = "qc_pc", "qc_sorting"
"""How the columns begin that are themselves made from the components."""


@one_blas_thread()
def drivers(
    adata: AnnData, *, n_components: int = 10, columns: Names | None = None
) -> pd.DataFrame:
    """Relate the leading principal components to each sample column and cell type's proportion.

    Each column is taken alone, so two that go together, as a batch and a brain bank may, both show.
    Numbers are fitted by a line and groups by their means, on the samples that have a value.

    Parameters
    ----------
    adata
        Betas, of which up to 20,000 evenly spaced autosomal probes are used. It is not changed.
    n_components
        How many components to take, if the data has so many.
    columns
        Columns of `obs`; by default all. Those that do not vary, or that name each sample, are left
        out. `obsm["proportions"]` is added if it is there.

    Returns
    -------
    DataFrame
        A row per `column` and `component`: the component's `variance_share`; `r_squared`, the share
        of it that the column explains, adjusted so that many groups gain nothing by chance; the F
        test's `p_value`, its `fdr` over the whole table, `df` and `n`.
    """
    if n_components < 1:
        raise ValueError(f"n_components must be at least 1, but is {n_components}.")
    for name in as_list(columns):
        require_choice("sample column", name, adata.obs.columns)
    names = [name for name in adata.obs if not str(name).startswith(_FROM_COMPONENTS)]
    known = {str(name): adata.obs[name] for name in as_list(columns) or names}
    if "proportions" in adata.obsm:
        shares = pd.DataFrame(adata.obsm["proportions"], adata.obs_names)
        known |= {f"{name} proportion": values for name, values in shares.items()}
    found = components(adata, n_components)
    if found is None or not found[1].any():
        raise ValueError("Principal components need three samples that differ, and three probes.")
    scores, variance = found
    labels = [f"PC{i + 1}" for i in range(len(variance))]

    fits = {name: _explain(scores, values.rename(name)) for name, values in known.items()}
    if left_out := [name for name, fit in fits.items() if fit is None]:
        log.info("Left out, as the same in all samples or different in all: %s.", listing(left_out))
    tables = [
        pd.DataFrame({"column": name, "component": labels, "variance_share": variance, **fit})
        for name, fit in fits.items()
        if fit is not None
    ]
    if not tables:
        raise ValueError("No sample column can be related to the components. Add a sample sheet.")
    table = pd.concat(tables, ignore_index=True)
    table.insert(5, "fdr", benjamini_hochberg(table["p_value"].to_numpy()))
    return table


def _explain(scores: Array, values: pd.Series) -> dict[str, Array | int] | None:
    """Fit every component on one column, unless that leaves nothing to test."""
    is_number = pd.api.types.is_numeric_dtype(values)
    present = np.isfinite(values.to_numpy(float, na_value=np.nan)) if is_number else values.notna()
    present = np.asarray(present) & np.isfinite(scores).all(axis=1)
    values, y = values[present], scores[present]
    if values.nunique() < 2:
        return None
    y = y - y.mean(axis=0)
    if is_number and not _numbers_groups(values):
        x = values.to_numpy(float) - values.to_numpy(float).mean()
        df, explained = 1, (x @ y) ** 2 / (x @ x)
    else:
        groups = pd.DataFrame(y).groupby(obs.as_groups(values).codes)
        df, explained = groups.ngroups - 1, (groups.transform("mean").to_numpy() ** 2).sum(axis=0)
    if min(df, residual_df := len(y) - df - 1) < 1:
        return None
    total = (y**2).sum(axis=0)
    left = np.maximum(1 - explained / np.where(total > 0, total, np.nan), 1e-15)
    return {
        "r_squared": np.maximum(1 - left * (len(y) - 1) / residual_df, 0),
        "p_value": fdtrc(df, residual_df, (1 / left - 1) * residual_df / df),
        "df": df,
        "n": len(y),
    }


def _numbers_groups(values: pd.Series) -> bool:
    """Tell whether numbers are labels, as the models would take those of slides and donors."""
    is_donor = obs.plain_name(values.name) in obs.DONOR_COLUMNS
    return is_donor or bool(term(AnnData(obs=values.to_frame()), values.name).levels)
