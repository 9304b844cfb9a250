"""Each cohort's inflation, and bacon's correction of it."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from pybrainmix._core.messages import log, option
from pybrainmix._stats import Array
from pybrainmix._stats.model.bacon import empirical_null
from pybrainmix._stats.model.normal_scores import z_of_t
from pybrainmix.tl._meta.align import Aligned, Effects
from pybrainmix.tl._meta.cohorts import families

_LEAST_FOR_BACON = 1000


def examine(aligned: Aligned, effects: Effects, bacon: bool) -> list[dict[str, Any]]:
    """Describe each cohort in each family of tests. With `bacon`, correct the effects in place."""
    records, groups = [], families(aligned.rows, aligned.labels)
    for i, name in enumerate(aligned.tables):
        for labels, rows in groups.items():
            rows = rows[~np.isnan(effects.se[i, rows])]
            if not len(rows):
                continue
            own = effects[i][rows]
            z = _scores(own)
            record = {
                "cohort": name,
                **dict(zip(aligned.labels, labels, strict=True)),
                "n": None if np.isnan(own.n).any() else int(own.n.max()),
                "n_tests": len(rows),
                "inflation": float(np.median(np.abs(z)) / ndtri(0.25)) ** 2,
            }
            if bacon:
                if len(rows) < _LEAST_FOR_BACON:
                    raise ValueError(
                        f"Cohort {name} has {len(rows)} tests, and "
                        + option("bacon", True)
                        + f" needs {_LEAST_FOR_BACON:,} to learn their null. Pass whole tables."
                    )
                null = empirical_null(z)
                corrected = null.correct(own.estimate, own.se, own.df)
                effects.estimate[i, rows], effects.se[i, rows] = corrected
                record |= {"bacon_bias": null.bias, "bacon_inflation": null.inflation}
            records.append(record)
    return records


def _scores(own: Effects) -> Array:
    t = own.estimate / own.se
    # In blocks that stay in the processor's cache.
    parts = zip(*(np.array_split(x, 1 + len(t) // 2**14) for x in (t, own.df)), strict=True)
    return np.concatenate([z_of_t(*part) for part in parts])


def deflated(aligned: Aligned, log_p: Array, records: list[dict[str, Any]]) -> Array:
    """Divide the chi-squares of a test of several effects by the cohort's largest inflation."""
    largest = dict.fromkeys(aligned.tables, 1.0)
    for record in records:
        name = record["cohort"]
        largest[name] = max(largest[name], record.get("bacon_inflation", 1) ** 2)
    return log_p / np.array(list(largest.values()))[:, None]


def report(records: list[dict[str, Any]]) -> None:
    """Log the inflation of the cohorts that have enough tests to show it."""
    told: dict[str, list[str]] = {}
    for record in records:
        if record["n_tests"] >= _LEAST_FOR_BACON:
            told.setdefault(record["cohort"], []).append(f"{record['inflation']:.2f}")
    if told:
        log.info(
            "Genomic inflation: %s.", "; ".join(f"{k} {', '.join(v)}" for k, v in told.items())
        )
