"""Time marker selection, IDOL and deconvolution beside their R peers, on the same numbers.

    python -m benchmarks.deconvolution

A peer that is not installed is skipped. R's IDOL is timed on a few rounds, which are scaled up.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import pybrainmix as pbm
from pybrainmix._core.compute.threads import thread_count
from pybrainmix._stats.deconvolve import idol

TYPES = ["A", "B", "C", "D"]

R_READER = """
load_matrix <- function(name, rows, columns) {
  x <- matrix(readBin(name, "double", rows * columns), rows)
  dimnames(x) <- list(sprintf("cg%08d", seq_len(rows) - 1), paste0("s", seq_len(columns)))
  x
}
"""
R_MARKERS = """
pickCompProbesMatrix(betas, cellInd = factor(rep(LETTERS[1:4], ncol(betas) / 4)),
                     cellTypes = LETTERS[1:4], numProbes = 50, probeSelect = "both")
"""
R_CETYGO = "projectCellTypeWithError(betas, means)"
R_RPC = "epidish(betas, means, method = 'RPC')"
R_IDOL = """
IDOLoptimize(list(candidateSet = rownames(means), coefEsts = means), betas,
             data.frame(100 * truth), libSize = 400, maxIt = {rounds}, numCores = {cores})
"""


def ours(work):
    """Return the median of three runs, in seconds."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return np.median(seconds)


def peer(package, call, **matrices):
    """Return the seconds that R takes for a call, without loading packages and data, or NaN."""
    if not shutil.which("Rscript"):
        return np.nan
    lines = [f"if (!suppressMessages(require({package}))) {{cat('NaN'); quit()}}", R_READER]
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in matrices.items():
            np.asarray(matrix, float).T.tofile(Path(folder, name))
            lines.append(f"{name} <- load_matrix('{name}', {len(matrix)}, {matrix.shape[1]})")
            if name != "betas":
                lines.append(f"colnames({name}) <- LETTERS[1:4]")
        lines.append(f"cat('', system.time({call})[['elapsed']])")
        Path(folder, "peer.R").write_text("\n".join(lines))
        done = subprocess.run(["Rscript", "peer.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return float(done.stdout.split()[-1])


def container(betas):
    var = pd.DataFrame(index=[f"cg{i:08d}" for i in range(betas.shape[1])])
    return AnnData(betas.astype(np.float32), var=var)


def noisy(weights, means, rng):
    return weights @ means.T + rng.normal(0, 0.02, (len(weights), len(means)))


def marker_selection(rng, n_probes):
    means = np.repeat(rng.uniform(0.1, 0.9, (n_probes, 1)), 4, axis=1)
    means[:20_000] = rng.uniform(0.1, 0.9, (20_000, 4))
    reference = container(noisy(np.tile(np.eye(4), (24, 1)), means, rng))
    reference.obs["cell_type"] = TYPES * 24
    train = partial(pbm.panels.train, reference, "cell_type")
    seconds = peer("CETYGO", R_MARKERS, betas=reference.X.T)
    for method in ("anova", "auto"):
        yield f"train, {method}: {n_probes:,} × 96", ours(partial(train, method=method)), seconds


def idol_rounds(rng, rounds):
    means, truth = rng.uniform(0.1, 0.9, (1200, 4)), idol.mixtures(4)
    betas = noisy(truth, means, rng)
    # The difference of two runs leaves out the start of R's worker processes.
    calls = (R_IDOL.format(rounds=count, cores=thread_count()) for count in (1, 1 + rounds))
    short, long = (peer("IDOL", call, betas=betas.T, means=means, truth=truth) for call in calls)
    seconds = (long - short) * 300 / rounds
    work = partial(idol.optimise, betas, means, truth, 400, 300, rng)
    yield "IDOL: 300 rounds, 400 probes × 84", ours(work), seconds


def deconvolution(rng, n_samples):
    means = rng.uniform(0.1, 0.9, (400, 4))
    complete = container(noisy(rng.dirichlet(np.ones(4), n_samples), means, rng))
    gappy = container(np.where(rng.random(complete.shape) < 0.02, np.nan, complete.X))
    panel = pbm.panels.Panel(pd.DataFrame(means, complete.var_names, TYPES))
    given = {"betas": complete.X.T, "means": means}
    for name, bulk, method, seconds in [
        ("Houseman", complete, "houseman", peer("CETYGO", R_CETYGO, **given)),
        ("Houseman, 2% missing", gappy, "houseman", np.nan),
        ("RPC", complete, "rpc", peer("EpiDISH", R_RPC, **given)),
    ]:
        work = partial(pbm.tl.deconvolve, bulk, panel, method=method)
        yield f"{name}: {n_samples:,} × 400", ours(work), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probes", type=int, default=485_000)
    parser.add_argument("--peer-rounds", type=int, default=5)
    parser.add_argument("--samples", type=int, default=2000)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    rows = [
        *marker_selection(rng, arguments.probes),
        *idol_rounds(rng, arguments.peer_rounds),
        *deconvolution(rng, arguments.samples),
    ]
    table = pd.DataFrame(rows, columns=["work", "ours (s)", "R (s)"]).set_index("work")
    print(table.assign(ratio=table["R (s)"] / table["ours (s)"]).round(3).to_string())


if __name__ == "__main__":
    main()
