"""Functional normalisation (Fortin et al. 2014), as minfi computes it.

Each sample's intensities of one kind are summarised by 500 quantiles. Across samples, each quantile
is regressed on the leading components of the control probes, and what those explain is removed.
The intensities are then mapped by rank onto what is left.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.dasen import stretched
from pybrainmix._stats.preprocess.noob import Colour
from pybrainmix._stats.preprocess.tally import (
    Tally,
    interpolate,
    look_up,
    quantiles,
    rank_shares,
    tally,
)

AUTOSOMAL, X, Y, ELSEWHERE = 3, 3, 4, 5
"""The strata. Those under 3 are autosomal: green type I, red type I and type II."""

_QUANTILES = 500
# minfi lays 500 points between two quantiles and leaves out the very last.
_LAST_QUANTILE = _QUANTILES - 1 - 1 / _QUANTILES
_TOP_STEP = 1000
_MOST_SD = 3
_FEWEST_OF_A_SEX = 11

Key = tuple[int, int]
"""A signal (0 is M, 1 is U) and a stratum."""


class Run(NamedTuple):
    """The readings of one signal and stratum within a colour's tally, and their columns."""

    key: Key
    colour: int
    span: slice
    probes: Array


def runs(colours: Sequence[Colour], strata: Array) -> list[Run]:
    """Cut the colours, whose probes must be in the order of their strata, into runs."""
    found = []
    for index, colour in enumerate(colours):
        for signal, probes, first in ((0, colour.meth, 0), (1, colour.unmeth, len(colour.meth))):
            edges = np.searchsorted(strata[probes], np.arange(ELSEWHERE + 2))
            for stratum in np.flatnonzero(np.diff(edges)).tolist():
                start, stop = edges[stratum : stratum + 2]
                span = slice(first + start, first + stop)
                found.append(Run((signal, stratum), index, span, probes[start:stop]))
    return found


def by_stratum(
    colours: Sequence[Tally], layout: Sequence[Run], pair: Sequence[Array]
) -> dict[Key, tuple[Array, Tally]]:
    """Return the columns and the tally of each signal and stratum of one sample.

    An autosomal stratum has one colour, whose tally it narrows. The others mix colours, so their
    values are written to `pair`, the sample's M and U, and counted afresh.
    """
    found, mixed = {}, dict[Key, list[Array]]()
    for run in layout:
        whole = colours[run.colour]
        codes = whole.codes[run.span]
        if run.key[1] < AUTOSOMAL:
            counts = np.bincount(codes, minlength=whole.slots[-1] + 1)[whole.slots]
            seen = np.flatnonzero(counts > 0)
            part = Tally(whole.values[seen], counts[seen], codes, whole.slots[seen])
            found[run.key] = run.probes, part
        else:
            pair[run.key[0]][run.probes] = look_up(whole._replace(codes=codes), whole.values)
            mixed.setdefault(run.key, []).append(run.probes)
    for key, parts in mixed.items():
        if key[1] != ELSEWHERE:
            probes = np.concatenate(parts)
            found[key] = probes, tally(pair[key[0]][probes])
    return found


def summary(stratum: int, counted: Tally) -> Array:
    """Return a stratum's quantiles. Y is so small that all of its values serve."""
    if not len(counted.values):
        return np.full(len(counted.codes) if stratum == Y else _QUANTILES, np.nan)
    if stratum == Y:
        return stretched(np.repeat(counted.values, counted.counts), len(counted.codes))
    return quantiles(counted.values, counted.counts, np.linspace(0, 1, _QUANTILES))


def mapped(stratum: int, counted: Tally, target: Array) -> Array:
    """Return a stratum's intensities, moved by rank onto the target."""
    last = len(target) - 1 if stratum == Y else _LAST_QUANTILE
    return look_up(counted, interpolate(target, rank_shares(counted.counts) * last))


def standardised(controls: Array) -> Array:
    """Scale samples × summaries of the controls, with gaps at the mean and outliers at 3 SD."""
    seen = np.isfinite(controls)
    means = np.where(seen, controls, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    return _scaled(_scaled(np.where(seen, controls, means)).clip(-_MOST_SD, _MOST_SD))


def _scaled(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    sd = np.sqrt((centred**2).sum(axis=0) / max(len(columns) - 1, 1))
    return centred / np.where(np.ptp(columns, axis=0) > 0, sd, np.inf)


def targets(stratum: int, curves: Array, controls: Array, female: Array, n_pcs: int) -> Array:
    """Return each sample's target, from samples × quantiles. Samples without values keep NaN.

    X is fitted within each sex if both have over ten samples. Y is quantile-normalised within
    each sex.
    """
    seen = ~np.isnan(curves[:, 0])
    sexes = [seen & female, seen & ~female]
    apart = stratum == Y or (stratum == X and min(map(np.sum, sexes)) >= _FEWEST_OF_A_SEX)
    result = curves.copy()
    for rows in sexes if apart else [seen]:
        if rows.any() and stratum == Y:
            result[rows] = curves[rows].mean(axis=0)
        elif rows.any():
            result[rows] = _unexplained(curves[rows], controls[rows], n_pcs)
    return result


def _unexplained(curves: Array, controls: Array, n_pcs: int) -> Array:
    curves[:, 0], curves[:, -1] = 0, curves[:, -2] + _TOP_STEP  # The extremes are too noisy.
    scores, lengths, _ = np.linalg.svd(controls - controls.mean(axis=0), full_matrices=False)
    scores = scores[:, lengths > 1e-9][:, :n_pcs]
    left = curves - scores @ (scores.T @ (curves - curves.mean(axis=0)))
    return np.maximum.accumulate(np.maximum(left, 0), axis=1)
