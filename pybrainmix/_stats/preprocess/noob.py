"""noob (Triche et al. 2013): normal-exponential background correction from out-of-band readings.

A reading x is background N(μ, σ²) plus a signal that is exponential with mean α. With
z = x − μ − σ²/α, the signal's expectation is z + σ·φ(z/σ)/Φ(z/σ). Raw readings are 16-bit
integers, so each step works on the distinct values and their counts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.tally import Tally, tally

_HUBER_WIDTH = 1.5
_MIN_SIGNAL = 10


class Convolution(NamedTuple):
    """The model of one colour of one sample."""

    mu: float
    sigma: float
    alpha: float

    def signal(self, x: Array) -> Array:
        """Return the expected signal behind each reading."""
        t = (np.asarray(x, float) - self.mu) / self.sigma - self.sigma / self.alpha
        # φ(t)/Φ(t) through erfcx, which stays exact far into the lower tail.
        return self.sigma * (t + np.sqrt(2 / np.pi) / erfcx(-t / np.sqrt(2)))


def _median(values: Array, counts: Array) -> float:
    order = np.argsort(values, kind="stable")
    cumulative = counts[order].cumsum()
    middle = [(cumulative[-1] - 1) // 2, cumulative[-1] // 2]
    return float(values[order[np.searchsorted(cumulative, middle, "right")]].mean())


def huber(values: Array, counts: Array) -> tuple[float, float]:
    """Return Huber's mean of counted values and their MAD, as `MASS::huber` does."""
    mean = _median(values, counts)
    mad = 1.4826 * _median(np.abs(values - mean), counts)
    weights, reach = counts / counts.sum(), _HUBER_WIDTH * mad
    while mad > 0:
        moved = float(weights @ values.clip(mean - reach, mean + reach))
        if abs(moved - mean) < 1e-6 * mad:
            break
        mean = moved
    return mean, mad


def fit(in_band: Tally, out_of_band: Array) -> Convolution | None:
    """Fit the model, or return None if the readings are missing or the background is constant."""
    background = tally(out_of_band)
    if not len(background.values) or not len(in_band.values):
        return None
    mu, sigma = huber(background.values, background.counts)
    alpha = max(huber(in_band.values, in_band.counts)[0] - mu, _MIN_SIGNAL)
    return Convolution(mu, sigma, alpha) if sigma > 0 else None


class Colour(NamedTuple):
    """Green (0) or red (1), the probes whose M and whose U it reads, and each sample's controls."""

    channel: int
    meth: Array
    unmeth: Array
    controls: Array | None

    def read(self, meth: Array, unmeth: Array, floor: float | None = 1) -> Tally:
        """Tally one sample's readings in this colour: those of M, then those of U."""
        readings = np.concatenate([meth.take(self.meth), unmeth.take(self.unmeth)])
        return tally(readings if floor is None else np.maximum(readings, floor, out=readings))


def correct(
    counted: Sequence[Tally],
    backgrounds: Sequence[Array],
    controls: Sequence[Array | None],
    offset: float,
) -> list[Tally] | None:
    """Return a sample's tally of each colour with corrected values, or None if one has no fit.

    Where there are controls, each colour is scaled so that its controls equal the first colour's.
    """
    corrected, levels = [], []
    for readings, background, control in zip(counted, backgrounds, controls, strict=True):
        model = fit(readings, background)
        if model is None:
            return None
        signal = model.signal(readings.values) + offset
        if control is not None:
            levels.append(np.nanmean(model.signal(control)) + offset)
            signal *= levels[0] / levels[-1]
        corrected.append(readings._replace(values=signal))
    return corrected
