"""funnorm, adjusted dasen and BMIQ beside minfi's and wateRmelon's, on the same simulated scans.

python -m benchmarks.normalisations [--manifest 450K] [--samples 8 96]

Times are CPU seconds, so our threads give no advantage. R's leave out the bridge's conversions.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
from anndata import AnnData

import pybrainmix as pbm

T = TypeVar("T")

# Our function, the bridge's name for R's, and the class that R is given.
METHODS = [
    (pbm.pp.funnorm, "funnorm", "RGChannelSet"),
    (pbm.pp.adjusted_dasen, "adjusteddasen", "SummarizedExperiment"),
    (pbm.pp.bmiq, "bmiq", "SummarizedExperiment"),
]


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def compare(raw: AnnData) -> None:
    for ours, name, cls in METHODS:
        adata = raw.copy()
        native, _ = timed(partial(ours, adata))
        crossing, _ = timed(partial(pbm.r.apply, raw, "identity", cls=cls))
        whole, answer = timed(partial(pbm.r.normalize, raw, name))
        peer = whole - crossing
        difference = np.abs(adata[:, answer.var_names].X - answer.X)
        print(
            f"| `pp.{ours.__name__}` | {raw.n_obs} | {native:.2f} s | {peer:.1f} s "
            f"| {peer / native:.0f} | {difference.mean():.0e} | {difference.max():.0e} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", default="450K")
    parser.add_argument("--samples", type=int, nargs="+", default=[8, 96])
    options = parser.parse_args()
    # R loads its packages and compiles their functions on first use.
    warm_up = pbm.datasets.simulate(4, 3000).raw()
    for _, name, _ in METHODS:
        pbm.r.normalize(warm_up, name)
    print("| Method | Samples | Ours | R | Times as fast | Mean difference | Largest |")
    print("|---|---|---|---|---|---|---|")
    for n_samples in options.samples:
        compare(pbm.datasets.simulate(n_samples, manifest=options.manifest).raw())


if __name__ == "__main__":
    main()
