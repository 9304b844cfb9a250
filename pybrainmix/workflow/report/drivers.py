"""What drives the data, and whether a batch goes with the variable."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import tl
from pybrainmix._core import obs
from pybrainmix._core.messages import for_command_line, option
from pybrainmix.tl._drivers import _explain
from pybrainmix.tl._model.terms import term
from pybrainmix.workflow.effects import Tested
from pybrainmix.workflow.report.tables import ALPHA, Finding, Table, joined

_COMPONENTS, _ROWS, _NAMED = 6, 15, 3
_BATCH = re.compile(
    r"(batch|plate|slide|chip|sentrix|bank|cohort|centre|center)(id|barcode|no|number)?$"
)
_CONFOUNDED = 0.001
_MEASURES = "qc_conversion", "qc_median_meth", "qc_undetected", "qc_predicted_sex"


def find(adata: AnnData) -> pd.DataFrame | None:
    """Relate the components to the user's columns and a few measures of quality, if it can be."""
    names = [
        name
        for name, values in adata.obs.items()
        if (name in _MEASURES or not str(name).startswith("qc_"))
        and 1 < values.nunique() < values.count() + pd.api.types.is_numeric_dtype(values)
    ]
    try:
        return tl.drivers(adata, n_components=_COMPONENTS, columns=names)
    except ValueError:
        return None


def in_words(table: pd.DataFrame | None) -> Iterator[Finding]:
    """Name the column that best explains each of the first components."""
    if table is None:
        return
    lines = []
    for component, rows in list(table.groupby("component", sort=False))[:_NAMED]:
        share = f"{component} ({_percent(rows['variance_share'].iloc[0])} of the variance)"
        if (clear := rows[rows["fdr"] < ALPHA]).empty:
            lines.append(f"{share} goes with no known column.")
        else:
            best = clear.loc[clear["r_squared"].round(2).idxmax()]
            lines.append(f"{share} goes most with {best['column']} (R² = {best['r_squared']:.2f}).")
    yield Finding("Drivers", "drivers", "note", lines[0], " ".join(lines[1:]))


def batches(tested: Tested) -> Iterator[Finding]:
    """Point out the columns that sound like batches, go with the variable, and are not fitted."""
    adata, analysis = tested.adata, tested.analysis
    fitted = adata.obs.filter([*analysis.columns(adata), *analysis.strata])
    adjusted = fitted.filter([*analysis.technical, *analysis.covariates, *analysis.strata])
    found = []
    for name in adata.obs.columns.difference(fitted.columns, sort=False):
        if not _BATCH.search(obs.plain_name(name)):
            continue
        batch, coded = adata.obs[name].astype("category"), term(adata, analysis.variable).values
        fit = _explain(coded, batch)
        # A batch that fitted groups divide, as slides do plates, is allowed for already.
        if (
            fit
            and np.min(fit["p_value"]) * coded.shape[1] < _CONFOUNDED
            and not any(_divides(groups, batch) for _, groups in adjusted.items())
        ):
            found.append(str(name))
    if found:
        doubt = f"{analysis.variable} goes with {joined(found)}, which the model leaves out"
        remedy = for_command_line(option("technical", found[:1]))
        text = f"A batch can pass for an effect. Run again with {remedy}. "
        text += "If that is refused, the two cannot be told apart."
        yield Finding("Batches", "", "check", f"The variable {doubt}.", text, doubt=doubt)


def _percent(share: float) -> str:
    return f"{share:.{int(share < 0.095)}%}"


def _divides(groups: pd.Series, batch: pd.Series) -> bool:
    is_number = pd.api.types.is_float_dtype(groups) or 2 * groups.nunique() > len(groups)
    return not is_number and bool((batch.groupby(groups, observed=True).nunique() <= 1).all())


def heat_map(table: pd.DataFrame | None) -> Table | None:
    """Lay out how much of each component each column explains, the strongest columns first."""
    if table is None:
        return None
    shares = table.groupby("component", sort=False)["variance_share"].first()
    explained, rates = (
        table.pivot(index="column", columns="component", values=name)[shares.index]
        for name in ("r_squared", "fdr")
    )
    names = (explained.fillna(0) @ shares).nlargest(_ROWS).index
    titles = [f"{name} ({_percent(share)})" for name, share in shares.items()]
    explained = explained.loc[names].set_axis(titles, axis=1)
    clear = rates.loc[names].to_numpy() < ALPHA
    numbers = {
        name: ["–" if pd.isna(x) else f"{x:.2f}" for x in explained[name]] for name in titles
    }
    footnote = f"The strongest {_ROWS} of {len(rates)} columns." * (len(rates) > _ROWS)
    tints = explained.where(clear, 0).to_dict("list")
    return Table({"Column": list(names)}, numbers, list(clear.any(axis=1)), footnote, tints=tints)
