"""Composition as an outcome."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import stdtrit

from pybrainmix._core import obs
from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.messages import listing, require_choice, warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix._stats.model.sites import SiteModel, arranged, concatenate, p_values
from pybrainmix.tl._model.design import Options, Study, study
from pybrainmix.tl._model.samples import Missing, complete_rows, sample_data
from pybrainmix.tl._model.terms import Names, as_list


@one_blas_thread()
def associate(
    adata: AnnData,
    variable: str,
    *,
    covariates: Names | None = None,
    batch: str | None = None,
    outcomes: Names | None = None,
    reference: object = None,
    block: str | None = None,
    contrasts: Names = (),
    missing: Missing = "error",
) -> pd.DataFrame:
    """Regress each cell type's proportion, and CETYGO, on a phenotype.

    Parameters
    ----------
    adata
        Deconvolved samples. It is not changed.
    variable
        The term to test, as in `fit`: a number, groups or an interaction.
    covariates
        Terms to adjust for. "age^2" is the square of the column `age` about its mean, so that
        the effect of `age` stays the slope at the mean age.
    batch
        A column of groups, such as the slide. The model adjusts for it, and tests it by comparing
        the fits with and without it.
    outcomes
        Tables of `obsm`, such as "best_estimates" or "model_cetygo", or numeric columns of `obs`.
        By default "proportions" and, if it is there, "cetygo".
    reference, block, contrasts, missing
        As in `fit`. Name the donor as `block` if some gave several samples.

    Returns
    -------
    DataFrame
        A row per `outcome` and `contrast`: `estimate`, `se`, `t`, `df`, `p_value`; `fdr` and
        `p_bonferroni`, over the outcomes of one table and contrast; the 95% interval `ci_low`,
        `ci_high`; `n`; and for three levels or more `p_overall`. With a batch, also `batch_f`,
        `batch_df`, `batch_p_value` and `batch_p_bonferroni`.
    """
    options = Options(
        variable,
        as_list(covariates),
        as_list(batch),
        "M1",
        "ols",
        None,
        block,
        reference,
        contrasts,
    )
    rows = complete_rows(adata, options.columns(adata), missing)
    samples = sample_data(adata, rows)
    if batch is not None:
        require_choice("sample column", batch, samples.obs.columns)
        # As labels, even slide numbers are groups.
        samples.obs[batch] = obs.groups(samples, batch).rename_categories(f"{batch} {{}}".format)
    planned = study(samples, options)

    tables = []
    for values in _outcomes(samples, outcomes):
        tests = _tests(planned, values.to_numpy())[0]
        batch_test = {} if batch is None else _batch_test(planned, batch, values.to_numpy())
        for row, contrast in enumerate(planned.contrasts):
            columns = _with_intervals({name: each[row] for name, each in tests.items()})
            names = {"outcome": values.columns, "contrast": contrast}
            tables.append(pd.DataFrame(names | columns | batch_test))
    table = pd.concat(tables, ignore_index=True)
    if len(untested := table.loc[table["p_value"].isna(), "outcome"].unique()):
        warn(f"{listing(untested)} cannot be tested: it does not vary, or has too few values.")
    return table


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


def _tests(planned: Study, values: Array) -> tuple[dict[str, Array], tuple[Array, Array, Array]]:
    """Test outcomes as sites are tested, and give F, df and p for the variable as a whole.

    With blocks, each outcome has a correlation of its own.
    """
    parts = []
    for part in [values] if planned.blocks is None else np.hsplit(values, values.shape[1]):
        model = SiteModel(planned.design, planned.blocks, part)
        parts.append(model.statistics(part))
    found = concatenate(parts, values.shape[1])
    p = np.array([p_values(found, test) for test in range(len(found.f))])
    return arranged(model, found, p), (found.f[-1], found.rank[-1].astype(int), p[-1])


def _with_intervals(test: dict[str, Array]) -> dict[str, Array]:
    p, margin = test["p_value"], stdtrit(test["df"], 0.975) * test["se"]
    return {
        **{name: test[name] for name in ("estimate", "se", "t", "df", "p_value")},
        "fdr": benjamini_hochberg(p),
        "p_bonferroni": _bonferroni(p),
        "ci_low": test["estimate"] - margin,
        "ci_high": test["estimate"] + margin,
        **{name: test[name] for name in ("n", "p_overall") if name in test},
    }


def _batch_test(planned: Study, batch: str, values: Array) -> dict[str, Array]:
    """Test the batch as if it were the variable. An outcome's absent batches do not count."""
    tested = next(each.values for each in planned.covariates if each.name == batch)
    others = [each.values for each in (planned.variable, *planned.covariates) if each.name != batch]
    design = planned.design._replace(
        variable=tested,
        covariates=np.hstack(others),
        contrasts=np.eye(tested.shape[1]),
        groups=None,
    )
    f, df, p = _tests(replace(planned, design=design), values)[1]
    return {"batch_f": f, "batch_df": df, "batch_p_value": p, "batch_p_bonferroni": _bonferroni(p)}


def _bonferroni(p: Array) -> Array:
    return np.minimum(p * len(p), 1)
