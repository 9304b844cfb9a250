"""The columns that pooled sites and pooled regions share."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from scipy.special import ndtri

from pybrainmix._core.compute import threads
from pybrainmix._core.messages import require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.meta import Method, Pooled, pool
from pybrainmix._stats.model.normal_scores import t_of_z
from pybrainmix.tl._meta.align import Effects

_BLOCK_VALUES = 2**15


def checked_method(method: object) -> Method:
    """Return the name of a method of pooling, in any letter case."""
    name = str(method).lower()
    require_choice("method", name, get_args(Method))
    return next(each for each in get_args(Method) if each == name)


def pooled(effects: Effects, method: Method) -> Pooled:
    """Pool each row over the cohorts that have it. A row that none has is NaN."""
    n_cohorts, size = effects.se.shape
    result = np.full((len(Pooled._fields), size), np.nan)

    def work(span: slice) -> None:
        found = span.start + np.flatnonzero(~np.isnan(effects.se[:, span]).all(axis=0))
        estimate, se, df = (
            x.take(found, axis=1) for x in (effects.estimate, effects.se, effects.df)
        )
        absent = np.isnan(se)
        estimate[absent], se[absent], df[absent] = 0, np.inf, np.inf
        result[:, found] = pool(estimate, se**2, method, df if np.isfinite(df).any() else None)

    threads.for_each(work, threads.spans(size, 1 + _BLOCK_VALUES // max(n_cohorts, 1)), "Pooling")
    return Pooled(*result)


def summary_columns(effects: Effects, result: Pooled) -> dict[str, Array]:
    """Return the interval, the heterogeneity and who took part."""
    present = ~np.isnan(effects.se)
    margin = result.se * t_of_z(np.full(len(result.se), ndtri(0.975)), result.df)
    signs = np.where(effects.estimate > 0, np.uint32(ord("+")), np.uint32(ord("-")))
    signs[effects.estimate == 0], signs[~present] = ord("0"), ord("?")
    columns = {
        "ci_low": result.estimate - margin,
        "ci_high": result.estimate + margin,
        **{name: getattr(result, name) for name in ("tau2", "q", "q_p_value", "i2")},
        "direction": np.ascontiguousarray(signs.T).view(f"U{len(signs)}")[:, 0].astype(object),
        "n_cohorts": present.sum(axis=0),
    }
    if not (np.isnan(effects.n) & present).any():
        columns["n"] = np.nansum(effects.n, axis=0).round().astype(int)
    return columns


def _weights(se: Array, tau2: Array) -> Array:
    """Return each cohort's share of the pooled effect in percent, cohorts × rows."""
    own = 1 / (se**2 + tau2)
    total = np.nansum(own, axis=0)
    return 100 * own / np.where(total > 0, total, np.nan)


def cohort_columns(names: Sequence[str], effects: Effects, tau2: Array) -> dict[str, Array]:
    """Return what each cohort brought, in columns such as `estimate_London`."""
    if taken := {"shared", "cohorts", "probes", "sites"}.intersection(names):
        raise ValueError(f"A cohort called {taken.pop()!r} would clash with a column. Rename it.")
    own = {**vars(effects), "weight": _weights(effects.se, tau2)}
    return {
        f"{column}_{name}": values[i]
        for i, name in enumerate(names)
        for column, values in own.items()
        if column not in ("df", "n") or np.isfinite(values[i]).any()
    }


def left_out_columns(names: Sequence[str], effects: Effects, method: Method) -> dict[str, Array]:
    """Pool again without each cohort in turn."""
    columns: dict[str, Array] = {}
    for i, name in enumerate(names):
        rest = pooled(effects[np.arange(len(names)) != i], method)
        columns |= {
            f"estimate_without_{name}": rest.estimate,
            f"se_without_{name}": rest.se,
            f"p_without_{name}": rest.p_value,
        }
    # A row that rests on one cohort has no p-value without it, and so none here.
    worst = np.max([columns[f"p_without_{name}"] for name in names], axis=0)
    return {"p_leave_one_out": worst, **columns}
