"""Which samples share a donor, and what the model is to do about it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pybrainmix._core import obs, provenance
from pybrainmix._core.messages import option, warn
from pybrainmix._stats import Array
from pybrainmix.pp._qc.identity import contradicts, genotype_pairs
from pybrainmix.workflow.analysis import Analysis, Checks

INFERRED = "qc_donor"
"""The column of donors, where the SNP probes add to what the user's columns say."""
# Fewer donors say too little of the variance between them.
_FEWEST = 3


@dataclass(frozen=True)
class Repeats:
    """What is done about repeated donors. By default there are none."""

    account: str = ""
    """In words, for the log and the report."""
    block: str | None = None
    fixed: str | None = None
    """A column of donors too few for blocks, which is adjusted for like a batch."""
    left_out: dict[str, str] = field(default_factory=dict)


def plans(adata: AnnData, analysis: Analysis, checks: Checks, fingerprints: Array) -> list[Repeats]:
    """Return what to do and, where that is to block, what to do if blocks cannot be fitted.

    `fingerprints` holds some betas of each sample. `obs` may gain the column `INFERRED`.
    """
    if analysis.block:
        return [Repeats(f"The tests block on {analysis.block}, as asked.", analysis.block)]
    if analysis.independent_samples or not (column := _donor_column(adata, analysis, checks)):
        return [Repeats()]
    table = pd.DataFrame({"donor": obs.groups(adata, column).codes}, adata.obs_names)
    table["stratum"] = 0
    for name in analysis.strata:
        groups = obs.as_groups(adata.obs[name])
        table["stratum"] = table["stratum"] * (len(groups.categories) + 1) + groups.codes
    table = table.loc[_best_first(adata.obs)]
    extra = table.duplicated()
    if not extra.any():
        return [Repeats()]

    evidence = "the SNP probes" if column == INFERRED else f"column {column!r}"
    n_donors = table["donor"].nunique()
    found = f"By {evidence}, {len(table):,} samples come from {n_donors:,} donors."
    if column in (*analysis.columns(adata), *analysis.strata):
        return [Repeats(f"{found} The donor is in the design already.")]
    if n_donors < _FEWEST:
        account = f"{found} They are too few for blocks, so the model adjusts for the donor."
        return [Repeats(account, fixed=column)]

    first = table.index.to_series().groupby([table["donor"], table["stratum"]]).transform("first")
    reasons = "a repeat of the donor of " + first
    one_each = Repeats(
        f"{found} Blocks cannot be fitted to this design, so one sample of each donor is kept.",
        left_out=reasons[extra].to_dict(),
    )
    values = pd.util.hash_pandas_object(pd.DataFrame(fingerprints, adata.obs_names), index=False)
    copied = table.assign(values=values).duplicated()
    if copied.equals(extra):
        account = f"{found} The repeats are exact copies, so one of each is kept."
        return [replace(one_each, account=account)]
    account = f"{found} The tests block on the donor."
    return [Repeats(account, column, left_out=reasons[copied].to_dict()), one_each]


def _best_first(samples: pd.DataFrame) -> pd.Index:
    """Order the samples by their gaps, then by their names: never by their place in the input."""
    faults = samples.filter(["qc_undetected", "qc_missing"]).sum(axis=1)
    order = pd.DataFrame({"gaps": samples.isna().sum(axis=1), "faults": faults})
    return order.sort_index().sort_values(["gaps", "faults"], kind="stable").index


def _donor_column(adata: AnnData, analysis: Analysis, checks: Checks) -> str | None:
    """Return a complete column of donors: the user's, or one made of it and the genotypes."""
    qc = [step.arguments for step in provenance.steps(adata) if step.name == "qc"][-1]
    pairs = None if "identity" in qc["skip"] else genotype_pairs(adata, qc["snp_correlation"])
    named = checks.donor or (qc["donor"] if qc["donor"] in adata.obs else None)
    column = obs.choose(adata, named, obs.DONOR_COLUMNS)
    stated = np.full(adata.n_obs, -1)
    if column:
        labels = obs.as_groups(adata.obs[column])
        doubt = None if checks.donor else _doubt(adata, labels, pairs, analysis)
        if doubt:
            warn(
                f"Column {column!r} is not taken to name donors, as {doubt}. If a column does, "
                + ("pass it as " + option("donor") + ".")
            )
        else:
            stated = np.asarray(labels.codes, int)

    known = np.flatnonzero(stated >= 0)
    links = np.column_stack([known, adata.n_obs + stated[known]])
    links = links if pairs is None else np.vstack([links, pairs])
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (2 * adata.n_obs,) * 2)
    donors = connected_components(graph, directed=False)[1][: adata.n_obs]
    n_donors = len(set(donors))
    if n_donors in (1, adata.n_obs):
        return None
    if len(known) == adata.n_obs and n_donors == len(set(stated)):
        return column
    names = adata.obs_names.to_series().groupby(donors).transform("min")
    adata.obs[INFERRED] = pd.Categorical("donor of " + names)
    return INFERRED


def _doubt(
    adata: AnnData, labels: pd.Categorical, pairs: Array | None, analysis: Analysis
) -> str | None:
    """Say why a column with a usual name, such as Patient, plainly holds no donors."""
    sizes = labels.value_counts()
    if (sizes < 2).all():
        return None
    if len(sizes) == 1:
        return "it has one value"
    if pairs is not None and contradicts(sizes.to_numpy(), pairs):
        return "samples with one label do not share a genotype"
    if obs.usual_reference(["", *sizes.index]):
        return f"it holds the label {obs.usual_reference(list(sizes.index))!r}"
    tested = adata.obs.get(analysis.variable)
    if tested is not None and not pd.api.types.is_float_dtype(tested):
        crossed = len(set(zip(labels.codes, pd.factorize(tested)[0], strict=True)))
        if crossed == len(sizes) == tested.nunique() <= sizes.mean():
            return f"it holds the groups of {analysis.variable}"
    return None
