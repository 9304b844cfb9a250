"""How the time of the models grows from 400 samples to 4,000, at 20,000 probes.

    python -m benchmarks.cohort_size

Linear growth is a ratio of 10.
"""

from functools import partial

import numpy as np
import pandas as pd

import pybrainmix as pbm
from benchmarks import studies
from benchmarks.measure import median_seconds

SIZES, PROBES = (400, 4000), 20_000


def seconds(n: int) -> dict[str, float]:
    adata = studies.simulated(n, 2, 0, n_probes=PROBES, repeats=2, batches=1)
    adata.obs["slide"] = np.arange(n) // 8
    adata.var["chrom"], adata.var["pos"] = "chr1", 300 * np.arange(1, PROBES + 1)
    designs = {"": {}, ", block": {"block": "donor"}, ", slides": {"technical": "slide"}}
    designs[", both"] = {"block": "donor", "technical": "slide"}
    works = {
        name + suffix: partial(function, adata, "group", **design)
        for name, function in (("sites", pbm.tl.differential), ("regions", pbm.tl.bumphunt))
        for suffix, design in designs.items()
    }
    works["calibrate"] = partial(pbm.tl.calibrate, adata, "group", n_resamples=5)
    return {name: median_seconds(work, 3 if n < 1000 else 1) for name, work in works.items()}


if __name__ == "__main__":
    table = pd.DataFrame({n: seconds(n) for n in SIZES})
    print(table.assign(ratio=table[SIZES[1]] / table[SIZES[0]]).round(2).to_string())
