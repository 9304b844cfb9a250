"""Noticing values that were changed in R, which keeps no record of an assignment to an assay.

Betas that no longer follow from the intensities show a change by themselves. An exported object
also carries a copy of a few probes, which shows which of its matrices was changed.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core.messages import log
from pybrainmix._robjects.frames import dimnames, to_floats
from pybrainmix._robjects.value import NULL, RValue
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.signals import beta_values

KEY = "as_exported"
"""Where that copy lies in the object's metadata."""

NAME = "changes made in R"
"""What the record calls such a change."""

_ROLES = ("beta", "meth", "unmeth")
_PROBES = 512
_TOLERANCE = 1e-4
_TOLERANCE_IF_ROUNDED = 0.01  # others' betas may have been through a text file


def excerpt(adata: AnnData, roles: Collection[str]) -> dict[str, pd.DataFrame]:
    """Copy evenly spread probes of those of the betas and intensities that are among `roles`."""
    columns = _spread(adata.n_vars)
    return {
        role: pd.DataFrame(values[:, columns], adata.obs_names, adata.var_names[columns])
        for role, values in _matrices(adata).items()
        if role in roles
    }


def _spread(n_probes: int) -> slice:
    return slice(None, None, max(1, n_probes // _PROBES))


def _matrices(adata: AnnData) -> dict[str, Array]:
    return {"beta": adata.X} | {x: adata.layers[x] for x in _ROLES[1:] if x in adata.layers}


def contradicts(adata: AnnData) -> bool:
    """Tell whether the betas of someone else's object are not those of its intensities."""
    now = _matrices(adata)
    return len(now) == len(_ROLES) and not _follow(now, _TOLERANCE_IF_ROUNDED)


def reconcile(adata: AnnData, value: RValue) -> bool:
    """Make the matrices of an object that we exported agree, and tell whether R changed them."""
    now, then = _matrices(adata), {}
    for role, item in value.slot("metadata").members().get(KEY, NULL).members().items():
        probes, samples = dimnames(item)
        then[role] = pd.DataFrame(to_floats(item), samples, probes)
    changed = {role for role in now.keys() & then if _differs(adata, now[role], then[role])}
    if len(now) < len(_ROLES):
        return bool(changed)

    before = {role: table.to_numpy() for role, table in then.items()}
    known = len(before) == len(_ROLES)
    if _follow(now, _TOLERANCE):
        if not (known and _masked(**before).any()):
            masked = _masked(**now)
            now["meth"][masked] = now["unmeth"][masked] = np.nan
        return bool(changed)
    if known and not changed and not _follow(before, _TOLERANCE):
        return False  # they disagreed when they left
    if known and changed and "beta" not in changed:
        log.info("R changed the intensities, so the betas are computed from them again.")
        adata.X = beta_values(now["meth"], now["unmeth"], _offset(before))
    else:
        log.info("R changed the betas, so the intensities, which no longer fit, are left out.")
        del adata.layers["meth"], adata.layers["unmeth"]
    return True


def _masked(beta: Array, meth: Array, unmeth: Array) -> Array:
    return np.isnan(beta) & ((meth > 0) | (unmeth > 0))


def _differs(adata: AnnData, values: Array, then: pd.DataFrame) -> bool:
    """Compare what R kept. A sample that has only been given another's name is unchanged."""
    rows = adata.obs_names.get_indexer(then.index)
    columns = adata.var_names.get_indexer(then.columns)
    before = then.to_numpy()[:, columns >= 0]

    def apart(row: int, others: Array) -> Array:
        return (np.abs(values[row, columns[columns >= 0]] - others) > _TOLERANCE).any(axis=-1)

    kept = ((row, own) for row, own in zip(rows, before, strict=True) if row >= 0)
    return any(apart(row, own) and apart(row, before).all() for row, own in kept)


def _offset(matrices: Mapping[str, Array]) -> float:
    """Find the constant in the betas' denominator: 0 for minfi, and 100 for Illumina and dasen."""
    beta, meth, unmeth = (matrices[x][:, _spread(matrices[x].shape[1])] for x in _ROLES)
    usable = (beta > 0.05) & np.isfinite(meth) & np.isfinite(unmeth)
    offsets = meth[usable] / beta[usable] - meth[usable] - unmeth[usable]
    return max(0.0, float(np.median(offsets).round())) if len(offsets) else 0.0


def _follow(matrices: Mapping[str, Array], tolerance: float) -> bool:
    """Tell whether the betas are M / (M + U + offset). Programs differ on negative intensities."""
    offset = _offset(matrices)
    return not any(
        (np.abs(beta_values(m, u, offset) - beta) > tolerance)[(m >= 0) & (u >= 0)].any()
        for beta, m, u in zip(*(matrices[role] for role in _ROLES), strict=True)
    )
