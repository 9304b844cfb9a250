"""Our false discovery rates and tail probabilities beside SciPy's, on an EPIC-size table.

python -m benchmarks.special_functions
"""

from functools import partial

import numpy as np
from scipy import special, stats

from benchmarks.measure import median_seconds
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix._stats.model.tails import f_tail

if __name__ == "__main__":
    df = np.full(900_000, 93.3)
    f = np.random.default_rng(0).standard_t(df) ** 2
    p = special.fdtrc(1, df, f)
    for name, ours, theirs in (
        ("FDR", partial(benjamini_hochberg, p), partial(stats.false_discovery_control, p)),
        ("tails", partial(f_tail, f, 1, df), partial(special.fdtrc, 1, df, f)),
    ):
        print(
            f"{name}: {median_seconds(theirs, 5) / median_seconds(ours, 5):.1f} times SciPy's speed"
        )
