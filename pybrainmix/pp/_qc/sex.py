"""The check of predicted against stated sex.

Two signs show a female: Y probes that are dim, and an X with few unmethylated probes. A sample
that shows neither is called male, and one in between, as when some cells have lost Y, not called.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, obs
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import Message, listing, option
from pybrainmix._core.probes import on_chromosomes
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.quality import sex_signals, x_unmethylated
from pybrainmix.pp._qc.outcome import Outcome, faults

_MIN_X, _MIN_Y = 50, 4
# The share of dim Y probes is about 0 in real males and 0.8 in real females.
_WITH_Y, _WITHOUT_Y = 0.2, 0.5
# Relative to the autosomes, real females show about 0.2 and real males 0.9 to 1.4.
_TWO_X, _ONE_X = 0.45, 0.7
_WORDS = {"F": "female", "M": "male"}


def stated_sex(values: pd.Series, codes: Mapping[Any, str] | None) -> pd.Series:
    """Return F, M or nothing for each sample, translating the user's codes first."""
    if codes is None:
        return obs.sexes(values)
    meanings = obs.sexes(pd.Series(list(codes.values()), map(_code, codes)))
    if meanings.hasnans:
        raise ValueError(f"sex_codes must map each code to 'F' or 'M', but is {dict(codes)}.")
    words = [meanings.get(_code(value), value) for value in values]
    return obs.sexes(pd.Series(words, values.index))


def _code(value: object) -> str:
    return str(value).strip().removesuffix(".0").lower()


def check_sex(
    adata: AnnData, column: str | None, codes: Mapping[Any, str] | None, sound: Array
) -> Outcome:
    """Predict the sex of the `sound` samples, and compare it with the column."""
    stated = None if column is None else stated_sex(adata.obs[column], codes)
    if "chrom" not in adata.var:
        return Outcome(not_run="the probes have no chromosomes; read the data with a manifest")
    columns, predicted = _predict(adata)
    if predicted.isna().all():
        return Outcome(columns, not_run="the data has too few informative probes on X and Y")
    predicted[~sound] = np.nan
    columns["qc_predicted_sex"] = predicted
    if stated is None:
        return Outcome(columns, not_run="no column states the sex; name one with " + option("sex"))
    if stated.isna().all():
        values = listing(adata.obs[column].dropna().unique(), 4) or "nothing"
        why = f"column {column!r} holds {values}; say what the codes mean, as in "
        return Outcome(
            columns, not_run=why + Message("sex_codes={1: 'M', 2: 'F'}", "--sex-codes 1=M,2=F")
        )

    wrong = stated.notna().to_numpy() & predicted.notna() & (stated.to_numpy() != predicted)
    # Filtering can remove the very probes that show a female, and then all look male.
    if "F" not in predicted and wrong.sum() > max(1, stated.count() / 10):
        del columns["qc_predicted_sex"]
        why = f"{wrong.sum()} samples are stated to be female, but X and Y show no female at all"
        return Outcome(columns, not_run=f"{why}; the probes that would may have been removed")
    reason = "stated to be {}, but looks {}"
    return Outcome(
        columns,
        faults(wrong, lambda i: reason.format(_WORDS[stated.iloc[i]], _WORDS[predicted[i]])),
    )


def _predict(adata: AnnData) -> tuple[dict[str, object], pd.Categorical]:
    on_x, on_y = (on_chromosomes(adata.var, name) for name in "XY")
    x, y = np.flatnonzero(on_x), np.flatnonzero(on_y)
    columns: dict[str, object] = {}
    female, male = np.zeros((2, adata.n_obs), bool)
    if len(x) >= _MIN_X:
        kernel = partial(_x_betas, x, np.flatnonzero(~on_x & ~on_y))
        ratio = np.concatenate(
            [*blocks.over_samples(kernel, container.betas(adata), label="QC: X")]
        )
        columns["qc_x_unmethylated"] = ratio
        female |= ratio < _TWO_X
        male |= ratio > _ONE_X
    if min(len(x), len(y)) >= _MIN_Y and {"meth", "unmeth"} <= set(adata.layers):
        pair = adata.layers["meth"], adata.layers["unmeth"]
        parts = blocks.over_samples(partial(_signals, x, y), *pair, label="QC: Y")
        x_signal, y_signal, dim = np.concatenate([*parts]).T
        columns |= {"qc_x_signal": x_signal, "qc_y_signal": y_signal, "qc_y_dim": dim}
        female |= dim > _WITHOUT_Y
        male = np.where(np.isnan(dim), male, dim < _WITH_Y)
    return columns, pd.Categorical.from_codes(np.select([female, male], [0, 1], -1), ["F", "M"])


def _x_betas(x: Array, autosomal: Array, _: slice, betas: Array) -> Array:
    return np.array([x_unmethylated(row.take(x), row.take(autosomal)) for row in betas])


def _signals(x: Array, y: Array, _: slice, meth: Array, unmeth: Array) -> Array:
    totals = (np.add(meth[:, probes], unmeth[:, probes], dtype=float) for probes in (x, y))
    return np.array([sex_signals(*sample) for sample in zip(*totals, strict=True)])
