"""The designs in which genome-wide hits go wrong, with known truth.

Each function returns a study whose variable is `obs["x"]`. `var["effect"]` is 0 at null probes, and
`uns["design"]` holds the options with which it is to be fitted.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from benchmarks import studies

AFFECTED = 0.03


def _study(
    samples: AnnData, x: np.ndarray, betas: np.ndarray, var: pd.DataFrame, **design: Any
) -> AnnData:
    obs = samples.obs.assign(x=x)
    adata = AnnData(betas.astype(np.float32), obs, var.rename(index=str), obsm=dict(samples.obsm))
    adata.uns["design"] = design
    return adata


def _planted(betas: np.ndarray, size: float, rng: studies.Rng) -> np.ndarray:
    """Return effects at a few probes, each toward the middle of the scale."""
    return (rng.random(betas.shape[1]) < AFFECTED) * np.where(betas.mean(0) < 0.5, size, -size)


def mixed_donors(
    data: Path,
    seed: int,
    *,
    cases: int = 14,
    repeats: int = 1,
    within: bool = False,
    effect: float = 0,
) -> AnnData:
    """Mix the sorted neurons and glia of 29 donors; even seeds are normalised, and odd ones raw.

    Each donor is mixed `repeats` times, in one group or, if `within`, in both.
    """
    rng, (pure, var) = np.random.default_rng(seed), studies.sorted_nuclei(data, seed % 2 == 0)
    donor = np.arange(pure.shape[1]).repeat(repeats)
    case = (
        np.arange(len(donor)) % 2 if within else 1 * (rng.permutation(pure.shape[1]) < cases)[donor]
    )
    samples = studies.cohort(case, 2, 0.04, rng)
    samples.obs["donor"] = [f"d{i}" for i in donor]
    truth = samples.obsm["truth"].to_numpy()
    betas = np.einsum("nk,knp->np", truth, pure[:, donor])
    var = var.assign(effect=_planted(betas, effect, rng))
    betas += np.outer(case * truth[:, 0], var["effect"])
    return _study(samples, case, betas, var, **({"block": "donor"} if repeats > 1 else {}))


def plaque_load(data: Path, seed: int, *, effect: float = 0) -> AnnData:
    """Give 20 real cortices a log-normal variable. `effect` is the change for one SD of it."""
    rng, real = np.random.default_rng(seed), studies.chr22(data)
    load = rng.lognormal(0, 1, real.n_obs)
    var = real.var[["chrom", "pos"]].assign(effect=_planted(real.X, effect, rng))
    betas = real.X + np.outer(load / load.std(), var["effect"])
    return _study(AnnData(obs=real.obs), load, betas, var, model="M1")


def cortex_residuals(data: Path, seed: int, **made: Any) -> AnnData:
    """Return `studies.real_residuals` in the form of this module."""
    adata = studies.real_residuals(data, seed, **made)
    design = {"block": "donor"} if made.get("repeats", 1) > 1 else {}
    return _study(adata, 1 * (adata.obs["group"] == "case"), adata.X, adata.var, **design)


def _in_clusters(n_probes: int) -> pd.DataFrame:
    place = np.arange(n_probes)
    return pd.DataFrame(
        {"chrom": "chr1", "pos": 1 + 100 * place + 5000 * (place // 5), "effect": 0}
    )


def unequal_spread(
    seed: int, *, model: str = "M1", share: float = 1, n_probes: int = 10_000
) -> AnnData:
    """Simulate 20 cases whose SD is 1.5 times that of 76 controls, at a `share` of the probes."""
    rng, case = np.random.default_rng(seed), 1 * (np.arange(96) < 20)
    samples = studies.cohort(0 * case, 2, 0.04, rng)
    noise = rng.normal(size=(96, n_probes)) * 0.06 / np.sqrt(rng.chisquare(8, n_probes))
    noise *= 1 + 0.5 * np.outer(case, rng.random(n_probes) < share)
    betas = rng.uniform(0.3, 0.7, n_probes) + noise
    if model != "M1":
        delta = (rng.random(n_probes) < 0.3) * rng.uniform(-0.5, 0.5, n_probes)
        betas += np.outer(samples.obsm["truth"]["neuron"] - 0.5, delta)
    return _study(samples, case, betas, _in_clusters(n_probes), model=model)


def one_brain_region(
    seed: int, *, n: int = 600, n_probes: int = 10_000, sd: float = 0.06, kinds: str = "ng"
) -> AnnData:
    """Simulate a neuronal share of 0.40, with effects of 0.03 to 0.09 at 1% of probes per kind.

    The kinds are n(eurons), g(lia) and o(pposite effects, which cancel in the bulk).
    `var["neuron"]` and `var["glia"]` hold the effects.
    """
    rng, case = np.random.default_rng(seed), np.arange(n) % 2
    samples = studies.cohort(case, 2, 0, rng)
    neurons = rng.normal(0.4, sd, n).clip(0.02, 0.98)
    for name, share in (("truth", neurons), ("proportions", neurons + rng.normal(0, 0.02, n))):
        samples.obsm[name] = pd.DataFrame({"neuron": share, "glia": 1 - share}, samples.obs_names)
    kind = (rng.random(n_probes) * 100).astype(int)
    size = rng.uniform(0.03, 0.09, n_probes) * rng.choice([-1, 1], n_probes)
    effects = np.zeros((2, n_probes))
    for i, letter in enumerate(kinds):
        effects += np.outer(
            {"n": [1, 0], "g": [0, 1], "o": [1.8, -1.2]}[letter], size * (kind == i)
        )
    differs = rng.random(n_probes) < 0.3
    profiles = np.where(
        differs, rng.uniform(0.2, 0.8, (2, n_probes)), rng.uniform(0.2, 0.8, n_probes)
    )
    truth = samples.obsm["truth"].to_numpy()
    betas = truth @ profiles + (truth * case[:, None]) @ effects
    betas += rng.normal(size=betas.shape) * 0.06 / np.sqrt(rng.chisquare(8, n_probes))
    var = pd.DataFrame({"neuron": effects[0], "glia": effects[1], "effect": np.abs(effects).sum(0)})
    return _study(samples, case, betas, var)


def hidden_batches(seed: int, *, n: int = 96, data: Path | None = None) -> AnnData:
    """Add two batches that go with the groups, and spare the probes at which the types differ.

    The study beneath is simulated or, given `data`, mixed from real donors.
    """
    rng = np.random.default_rng(seed)
    if data:
        adata = studies.real_mixtures(data, seed, normalised=True, affected=0)
    else:
        adata = studies.simulated(n, 2, seed, n_probes=10_000, affected=0.02)
    case = 1 * (adata.obs["group"] == "case").to_numpy()
    betas = adata.X.astype(float)
    for _ in range(2):
        touched = ~adata.var["specific"] & (rng.random(adata.n_vars) < 0.5)
        batch = rng.random(len(case)) < 0.3 + 0.4 * case
        betas += np.outer(batch, touched * rng.normal(0, 0.025, adata.n_vars))
    return _study(adata, case, betas, adata.var, model="M3")
