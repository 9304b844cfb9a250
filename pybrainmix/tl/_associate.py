"""Composition as an outcome."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import fdtrc, stdtr, stdtrit

from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.messages import listing, require_choice, warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.linear import Fit, LeastSquares
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix.tl._terms import Names, Term, as_list, require_estimable, term, variable_term


@one_blas_thread()
def associate(
    adata: AnnData,
    variable: str,
    *,
    covariates: Names | None = None,
    batch: str | None = None,
    outcomes: Names | None = None,
    reference: object = None,
) -> pd.DataFrame:
    """Regress each cell type's proportion, and CETYGO, on a phenotype.

    Parameters
    ----------
    adata
        Deconvolved samples. It is not changed.
    variable
        The column of `obs` to test: a number, or groups.
    covariates
        Columns to adjust for. "age^2" is the square of the column `age` about its mean, so that
        the effect of `age` stays the slope at the mean age.
    batch
        A column of groups, such as the slide. The model adjusts for it, and tests it by comparing
        the fits with and without it.
    outcomes
        Tables of `obsm`, such as "best_estimates" or "model_cetygo", or numeric columns of `obs`.
        By default "proportions" and, if it is there, "cetygo".
    reference
        The level of `variable` that the others are compared with.

    Returns
    -------
    A row per `outcome` and `contrast`: `estimate`, `se`, `t`, `df`, `p_value`; `fdr` and
    `p_bonferroni`, over the outcomes of one table and contrast; the 95% interval `ci_low`,
    `ci_high`; and `n`. With a batch, also `batch_f`, `batch_df`, `batch_p_value` and
    `batch_p_bonferroni`.
    """
    tested = variable_term(adata, variable, reference)
    terms = [tested, *(_covariate(adata, name) for name in as_list(covariates))]
    if batch is not None:
        # Any reference level makes groups of a column, even of slide numbers.
        terms.append(term(adata, batch, reference=adata.obs.get(batch, pd.Series([0])).iloc[0]))
    design = np.column_stack([np.ones(adata.n_obs), *(each.values for each in terms)])
    names = np.array(["the intercept", *(each.name for each in terms for _ in each.labels)])
    require_estimable(design, list(names))
    model = LeastSquares(design, np.eye(len(names)))
    reduced = None
    if batch is not None:
        others = design[:, : -len(terms[-1].labels)]
        reduced = LeastSquares(others, np.eye(others.shape[1]))

    tables = []
    for values in _outcomes(adata, outcomes):
        fit = model.fit(values.to_numpy())
        batch_test = {} if reduced is None else _nested(reduced.fit(values.to_numpy()), fit)
        for row, contrast in enumerate(tested.labels, 1):
            columns = {"outcome": values.columns, "contrast": contrast, **_test(fit, row)}
            tables.append(pd.DataFrame(columns | batch_test))
    table = pd.concat(tables, ignore_index=True)
    if len(untested := table.loc[table["p_value"].isna(), "outcome"].unique()):
        warn(f"{listing(untested)} cannot be tested: it does not vary, or has too few values.")
    return table


def _covariate(adata: AnnData, name: str) -> Term:
    if name in adata.obs or not name.endswith("^2"):
        return term(adata, name)
    linear = term(adata, name.removesuffix("^2"))
    if linear.levels:
        raise ValueError(f"Column {linear.name!r} holds groups, so it cannot be squared.")
    return Term(name, (linear.values - linear.values.mean()) ** 2, [name], [])


def _outcomes(adata: AnnData, outcomes: Names | None) -> list[pd.DataFrame]:
    """Return the families of outcomes: each table of `obsm`, and the columns of `obs` together."""
    if not (names := as_list(outcomes)):
        if "proportions" not in adata.obsm:
            raise ValueError("This needs obsm['proportions']. Run tl.deconvolve first.")
        names = ["proportions", *(["cetygo"] if "cetygo" in adata.obs else [])]
    for name in names:
        require_choice("outcome", name, [*adata.obsm, *adata.obs.select_dtypes("number")])
    families = [pd.DataFrame(adata.obsm[name]) for name in names if name in adata.obsm]
    if columns := [name for name in names if name not in adata.obsm]:
        families.append(adata.obs[columns])
    return [family.rename(columns=str).astype(float) for family in families]


def _test(fit: Fit, row: int) -> dict[str, Array]:
    estimate = fit.estimate[row]
    se = np.sqrt(fit.unscaled[row] * np.where(fit.rss > 0, fit.variance, np.nan))
    se[np.isnan(estimate)] = np.nan
    p = 2 * stdtr(fit.df, -np.abs(estimate / se))
    margin = stdtrit(fit.df, 0.975) * se
    return {
        "estimate": estimate,
        "se": se,
        "t": estimate / se,
        "df": fit.df,
        "p_value": p,
        "fdr": benjamini_hochberg(p),
        "p_bonferroni": _bonferroni(p),
        "ci_low": estimate - margin,
        "ci_high": estimate + margin,
        "n": fit.n,
    }


def _nested(reduced: Fit, full: Fit) -> dict[str, Array]:
    """Test the columns that the full model adds. An outcome's absent batches do not count."""
    df = reduced.df - full.df
    noise = np.where((df > 0) & (full.rss > 0), df * full.variance, np.nan)
    f = np.maximum(reduced.rss - full.rss, 0) / noise
    p = fdtrc(df, full.df, f)
    return {"batch_f": f, "batch_df": df, "batch_p_value": p, "batch_p_bonferroni": _bonferroni(p)}


def _bonferroni(p: Array) -> Array:
    return np.minimum(p * len(p), 1)
