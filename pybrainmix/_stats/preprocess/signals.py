"""Betas and detection p-values from intensities."""

import numpy as np
from scipy.special import ndtr

from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.quality import median

# Beyond this many SDs the normal tail is 0 in float32.
_UNDERFLOW = 14.5


def beta_values(meth: Array, unmeth: Array, offset: float = 0, out: Array | None = None) -> Array:
    """Return M / (M + U + offset), with 0/0 as NaN.

    Without an offset, negative intensities count as 0, as in minfi's getBeta. With one they are
    kept, as in wateRmelon.
    """
    if not offset and any(np.fmin.reduce(x, axis=None, initial=0) < 0 for x in (meth, unmeth)):
        meth, unmeth = np.maximum(meth, 0), np.maximum(unmeth, 0)
    total = np.add(meth, unmeth, out=out, dtype=np.float32)
    if offset:
        total += offset
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.divide(meth, total, out=total)


def median_and_mad(values: Array) -> tuple[float, float]:
    """Return the median, and the median absolute deviation scaled to a normal SD."""
    middle = median(values)
    return middle, 1.4826 * median(np.abs(values - middle))


def detection_p(total: Array, colour: Array, green: Array, red: Array, out: Array) -> None:
    """Write the chance that background alone reaches one sample's M + U.

    `colour` is 0 for green type I probes, 1 for red ones and 2 for type II; `green` and `red`
    are the negative controls. As in minfi, the two channels' SDs add, not their variances.
    """
    channels = np.array([median_and_mad(green), median_and_mad(red)])
    mean, sd = np.vstack([2 * channels, channels.sum(axis=0)]).T
    out[:] = 0
    dim = np.flatnonzero(~(total > np.float32((mean + _UNDERFLOW * sd).max())))
    kind = colour[dim]
    out[dim] = ndtr((mean[kind] - total[dim]) / np.maximum(sd, 1e-12)[kind])
