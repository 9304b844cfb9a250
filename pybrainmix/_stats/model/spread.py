"""How noisy each sample is, over many probes."""

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import Basis
from pybrainmix._stats.model.linear import split

# A sample that the model nearly fits shows little of its noise, and is taken as typical.
_TYPICAL = 0.05


def sample_spreads(basis: Basis, values: Array) -> Array:
    """Return each sample's residual SD about a design, relative to the others'."""
    squares = np.square(split(basis.astype(np.float32), values)[1])
    seen = ~np.isnan(values)
    totals = squares.sum(axis=0)
    shares = squares @ np.divide(seen.sum(axis=0), totals, np.zeros_like(totals), where=totals > 0)
    counts = np.maximum(np.count_nonzero(seen[:, totals > 0], axis=1), 1)
    freedom = 1 - basis.leverage
    typical = _TYPICAL * (1 - freedom)
    logs = np.log((shares / counts * freedom.mean() + typical) / (freedom + typical))
    logs -= logs.mean()
    # What chance alone would give with so many probes is shrunk away.
    real = max(logs.var() - 3 / np.median(counts), 0)
    return np.exp(logs * real / (real + 3 / counts) / 2)
