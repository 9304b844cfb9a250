"""bumphunter's three smoothers at their defaults. Clusters of one size are smoothed together."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pybrainmix._stats import Array
from pybrainmix._stats.regions.runs import bounds

Smoother = Literal["locfit", "loess", "runmed"]

_SPAN = 1000
_CELL = 800


def smooth(values: Array, pos: Array, cluster: Array, smoother: Smoother) -> Array:
    """Smooth tracks × probes within clusters. Clusters that are too small become NaN."""
    fit, smallest = _SMOOTHERS[smoother]
    edges = bounds(cluster)
    sizes = np.diff(edges)
    result = np.full(values.shape[::-1], np.nan)
    for size in np.unique(sizes[sizes >= smallest]):
        rows = edges[:-1][sizes == size, None] + np.arange(size)
        result[rows] = fit((pos[rows] - pos[rows[:, :1]]).astype(float), values.T[rows])
    return result.T


# Below, x is clusters × probes, starting from 0, and y is clusters × probes × tracks.


def _runmed(x: Array, y: Array) -> Array:
    medians = np.median(sliding_window_view(y, 5, axis=1), axis=-1)
    return np.pad(medians, ((0, 0), (2, 2), (0, 0)), "edge")


def _locfit(x: Array, y: Array) -> Array:
    """Fit local quadratics at the boundaries of equal cells, and join them by Hermite cubics."""
    result = np.empty_like(y)
    halvings = np.ceil(np.log2(np.maximum(x[:, -1] / _CELL, 1))).astype(int)
    for n_cells in 2 ** np.unique(halvings):
        alike = 2**halvings == n_cells
        width = np.maximum(x[alike, -1:], 1) / n_cells
        offset = (x[alike, None, :] - (width * np.arange(n_cells + 1))[..., None]) / _SPAN
        powers = offset[..., None] ** np.arange(3)
        weighted = (powers * (np.maximum(1 - np.abs(offset) ** 3, 0) ** 3)[..., None]).mT
        local = np.linalg.pinv(weighted @ powers, hermitian=True, rtol=1e-12) @ weighted
        value = local[:, :, 0] @ y[alike]
        slope = local[:, :, 1] @ y[alike] * (width / _SPAN)[..., None]

        cell = np.minimum(x[alike] // width, n_cells - 1).astype(int)
        u = (x[alike] / width - cell)[..., None]
        row = np.arange(len(cell))[:, None]
        rise = u * u * (3 - 2 * u)
        result[alike] = (
            value[row, cell] * (1 - rise)
            + value[row, cell + 1] * rise
            + u * (1 - u) * (slope[row, cell] * (1 - u) - slope[row, cell + 1] * u)
        )
    return result


def _taper(distance: Array, scale: Array, power: int) -> Array:
    """Return Cleveland's tricube (power 3) or bisquare (2) weights."""
    inner = (1 - (distance / np.where(scale > 0, scale, 1)) ** power) ** power
    return np.where(distance <= 0.001 * scale, 1, np.where(distance <= 0.999 * scale, inner, 0))


def _anchors(x: Array) -> tuple[Array, Array]:
    """Return the probes, before and after each, at which lowess fits a line."""
    n = x.shape[1]
    reach = (x[:, None, :] <= (x + 0.01 * x[:, -1:])[..., None]).sum(axis=2) - 1
    is_anchor = np.zeros(x.shape, bool)
    row, at = np.arange(len(x)), np.zeros(len(x), int)
    for _ in range(n):
        is_anchor[row, at] = True
        at = np.minimum(np.maximum(reach[row, at], at + 1), n - 1)
    before = np.maximum.accumulate(np.where(is_anchor, np.arange(n), 0), axis=1)
    after = np.minimum.accumulate(np.where(is_anchor, np.arange(n), n)[:, ::-1], axis=1)[:, ::-1]
    return before, after


def _loess(x: Array, y: Array) -> Array:
    """Cleveland's lowess, with a span of about 1000 bases and three robust refits."""
    n = x.shape[1]
    used = np.minimum(n, _SPAN / np.maximum(np.median(np.diff(x), axis=1), 1e-9))
    row = np.arange(len(x))[:, None]
    offset = x[:, None, :] - x[..., None]
    nearest = np.maximum(used + 1e-7, 2).astype(int)[:, None] - 1
    tricube = _taper(
        np.abs(offset), np.sort(np.abs(offset))[row, np.arange(n), nearest][..., None], 3
    )
    moments = tricube, tricube * offset, tricube * offset**2
    before, after = _anchors(x)
    share = ((x - x[row, before]) / np.maximum(x[row, after] - x[row, before], 1))[..., None]

    robust, fitted, settled = np.ones_like(y), y, np.zeros_like(y[:, :1], bool)
    for _ in range(4):
        mass = moments[0] @ robust
        safe = np.where(mass > 0, mass, 1)
        centre, mean = moments[1] @ robust / safe, moments[0] @ (robust * y) / safe
        spread = moments[2] @ robust / safe - centre**2
        covariance = moments[1] @ (robust * y) / safe - centre * mean
        slope = covariance / np.where(spread > (0.001 * x[:, -1:, None]) ** 2, spread, np.inf)
        line = np.where(mass > 0, mean - slope * centre, y)
        line = line[row, before] * (1 - share) + line[row, after] * share
        fitted = np.where(settled, fitted, line)
        residual = np.abs(y - fitted)
        scale = 6 * np.median(residual, axis=1, keepdims=True)
        settled |= scale < 1e-7 * residual.mean(axis=1, keepdims=True)
        robust = _taper(residual, scale, 2)
    return np.where((used > 5)[:, None, None], fitted, np.nan)


_SMOOTHERS: dict[str, tuple[Callable[[Array, Array], Array], int]] = {
    "locfit": (_locfit, 7),
    "loess": (_loess, 7),
    "runmed": (_runmed, 5),
}
