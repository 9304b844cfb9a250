"""Studies with known truth, simulated or made of real brains, for the benchmarks and the tests.

Controls have 0.53 neurons and cases 0.30, as the cortex and hippocampus of Montaño et al., each
with an SD of 0.08. `obsm["truth"]` holds the true proportions and `obsm["proportions"]` noisy
ones. `var` marks the probes that are `specific` (the types differ), and holds each one's neuronal
`effect`.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import pybrainmix as pbm
from pybrainmix._core.genome import genome_order
from pybrainmix._stats.regions.runs import bounds

Rng = np.random.Generator
GLIA = {"oligo": 12, "astro": 7.5, "micro": 4.5, "endo": 3.75}


def cohort(case: np.ndarray, n_types: int, error: float, rng: Rng) -> AnnData:
    """Draw the samples' composition and age. Cases are ten years older."""
    n = len(case)
    neurons = np.clip(np.where(case, 0.30, 0.53) + rng.normal(0, 0.08, n), 0.02, 0.98)
    glia = rng.dirichlet(list(GLIA.values())[: n_types - 1], n) * (1 - neurons[:, None])
    truth = np.column_stack([neurons, glia])
    noise = rng.normal(0, error, truth.shape)
    noisy = np.maximum(truth + (noise[:, :1] * [1, -1] if n_types == 2 else noise), 0)
    names = ["neuron", *(["glia"] if n_types == 2 else list(GLIA)[: n_types - 1])]
    obs = pd.DataFrame(
        {"group": np.where(case, "case", "control"), "age": rng.normal(70 + 10 * case, 8)},
        [f"s{i}" for i in range(n)],
    )
    obsm = {"truth": truth, "proportions": noisy / noisy.sum(axis=1, keepdims=True)}
    return AnnData(obs=obs, obsm={k: pd.DataFrame(v, obs.index, names) for k, v in obsm.items()})


def with_betas(
    samples: AnnData, betas: np.ndarray, var: pd.DataFrame, effect: np.ndarray
) -> AnnData:
    """Add the neuronal effects to the cases, and put it all together."""
    exposure = (samples.obs["group"] == "case") * samples.obsm["truth"]["neuron"]
    betas = (betas + np.outer(exposure, effect)).astype(np.float32)
    var = var.assign(effect=effect).rename(index=str)
    return AnnData(betas, obs=samples.obs, var=var, obsm=dict(samples.obsm))


def exact(adata: AnnData) -> AnnData:
    """Return the study with its true proportions."""
    return AnnData(adata.X, adata.obs, adata.var, obsm={"proportions": adata.obsm["truth"]})


def simulated(
    n: int,
    n_types: int,
    seed: int,
    *,
    n_probes: int = 4000,
    error: float = 0.04,
    specific: float = 0.3,
    affected: float = 0.05,
    aligned: bool = False,
    aged: float = 0,
    batches: int = 0,
    repeats: int = 1,
    within: bool = False,
) -> AnnData:
    """Simulate a study in which the types differ at a `specific` share of the probes.

    `affected` probes have a neuronal effect, sized for about 70% power; if `aligned`, it has the
    sign of the difference between the types, and so mimics composition. `aged` probes change with
    age in neurons. Hidden `batches` go with the groups. Donors give `repeats` samples each, in
    one group or, if `within`, in both.
    """
    rng = np.random.default_rng(seed)
    donor = np.arange(n) // repeats
    case = (np.arange(n) if within else donor) % 2
    samples = cohort(case, n_types, error, rng)
    samples.obs["donor"] = [f"d{i}" for i in donor]
    truth = samples.obsm["truth"].to_numpy()
    differs = rng.random(n_probes) < specific
    profiles = np.where(
        differs, rng.uniform(0.1, 0.9, (n_types, n_probes)), rng.uniform(0.2, 0.8, n_probes)
    )
    shared = rng.beta(1, 1.5, n_probes) * (repeats > 1)
    noise = np.sqrt(1 - shared) * rng.normal(size=(n, n_probes))
    noise += np.sqrt(shared) * rng.normal(size=(n // repeats, n_probes))[donor]
    betas = truth @ profiles + noise * 0.06 / np.sqrt(rng.chisquare(8, n_probes))
    for _ in range(batches):
        betas += np.outer(rng.random(n) < 0.35 + 0.3 * case, rng.normal(0, 0.02, n_probes))

    draw = rng.random(n_probes)
    var = pd.DataFrame({"specific": differs, "aged": draw > 1 - aged})
    var["delta"] = profiles[1] - profiles[0]
    betas += np.outer((samples.obs["age"] - 75) * truth[:, 0], var["aged"] * 0.006)
    sign = np.where(var["delta"] > 0, -1, 1) if aligned else rng.choice([-1, 1], n_probes)
    return with_betas(samples, betas, var, (draw < affected) * sign * 0.9 / np.sqrt(n))


def through_dasen(n: int, seed: int, n_probes: int = 10_000) -> AnnData:
    """Scan, normalise and deconvolve a cohort without effects. dasen bends the betas a little."""
    study = pbm.datasets.simulate(n, n_probes, neurons=(0.53, 0.30), regions={}, seed=seed)
    adata = pbm.pp.pfilter(study.raw())
    pbm.pp.dasen(adata)
    pbm.tl.deconvolve(adata, study.panel)
    neurons = study.proportions["Neuron"][adata.obs_names]
    adata.obsm["truth"] = pd.DataFrame({"neuron": neurons, "glia": 1 - neurons})
    adata.obs["group"] = adata.obs["diagnosis"]
    adata.var["specific"] = np.ptp(study.profiles.loc[adata.var_names].to_numpy(), axis=1) > 0.1
    adata.var["effect"] = 0
    return adata


def sorted_cortex(data: Path, normalised: bool) -> np.ndarray:
    """Return the real betas of 29 donors: neurons and glia × donors × probes."""
    return sorted_nuclei(data, normalised)[0]


@cache
def sorted_nuclei(data: Path, normalised: bool) -> tuple[np.ndarray, pd.DataFrame]:
    """Return those betas with their probes' positions."""
    adata = pbm.io.read_rds(
        data / "downloads/flowSorted.RData", manifest=data / "manifests/450k.csv.gz"
    )
    if normalised:
        pbm.pp.dasen(adata, groupby="CellType")
    donors = adata.obs_names.str[:-2].unique()
    betas = np.stack([adata[donors + suffix].X for suffix in ("_N", "_G")])
    complete = np.isfinite(betas).all(axis=(0, 1))
    return betas[..., complete], adata.var.loc[complete, ["chrom", "pos"]]


def real_mixtures(
    data: Path, seed: int, *, normalised: bool, error: float = 0.04, affected: float = 0.03
) -> AnnData:
    """Mix each donor's sorted neurons and glia, and plant neuronal effects of 0.15."""
    rng, pure = np.random.default_rng(seed), sorted_cortex(data, normalised)
    samples = cohort(rng.permutation(pure.shape[1]) % 2, 2, error, rng)
    betas = np.einsum("nk,knp->np", samples.obsm["truth"], pure)
    delta = pure[1].mean(axis=0) - pure[0].mean(axis=0)
    effect = (rng.random(len(delta)) < affected) * np.where(pure[0].mean(axis=0) < 0.5, 0.15, -0.15)
    return with_betas(
        samples, betas, pd.DataFrame({"specific": abs(delta) > 0.1, "delta": delta}), effect
    )


@cache
def chr22(data: Path) -> AnnData:
    """Return 20 real cortices at 8,552 probes of chromosome 22, sorted by position."""
    adata = pbm.io.read_rds(
        data / "downloads/betasChr22_df.rda", manifest=data / "manifests/450k.csv.gz"
    )
    genome = genome_order(adata.var, 500)
    adata = adata[:, genome.columns].copy()
    adata.var["cluster"] = genome.cluster
    return adata


def real_residuals(
    data: Path,
    seed: int,
    *,
    n_regions: int = 0,
    shift: float = 0.04,
    mixed: bool = True,
    repeats: int = 1,
    within: bool = False,
    aged: bool = False,
) -> AnnData:
    """Deal the real cortices out to two groups, and plant regions of up to eight probes.

    If `mixed`, the groups differ in composition, 30% of clusters differ between the types, and
    the shift is in neurons; otherwise it is in the bulk. With `repeats`, one cortex stands for a
    donor's own pattern, and another for each of the donor's samples. `var["region"]` numbers the
    planted regions from 1.
    """
    rng, real = np.random.default_rng(seed), chr22(data)
    mean, cluster = real.X.mean(axis=0), real.var["cluster"].to_numpy()
    rest = rng.permutation(real.X - mean)
    n_donors = len(rest) if repeats == 1 else len(rest) // 2
    donor = np.arange(n_donors * repeats) // repeats
    if repeats > 1:
        # Twenty cortices cannot supply both, so the samples' parts come from other probes.
        others = np.roll(rest / rest.std(axis=0), len(mean) // 2, axis=1) * rest.std(axis=0)
        rest = (rest[donor] + rng.permutation(others)[: len(donor)]) / np.sqrt(2)
    samples = cohort((np.arange(len(donor)) if within else donor) % 2, 2, 0.04, rng)
    samples.obs["donor"] = [f"d{i}" for i in donor]
    betas, neurons = mean + rest, samples.obsm["truth"]["neuron"]
    if mixed:
        delta = (rng.random(len(mean)) < 0.3) * rng.normal(0, 0.3, len(mean))
        betas = betas + np.outer(neurons - 0.4, delta[cluster].clip(-0.6, 0.6))
    if aged:
        slope = (rng.random(len(mean)) < 0.05)[cluster] * 0.004
        betas = betas + np.outer((samples.obs["age"] - 75) * neurons, slope)

    edges, region = bounds(cluster), np.zeros(len(mean), int)
    chosen = rng.choice(np.flatnonzero(np.diff(edges) >= 5), n_regions, replace=False)
    effect = np.zeros(len(mean))
    for number, c in enumerate(chosen, 1):
        probes = slice(edges[c], min(edges[c + 1], edges[c] + 8))
        region[probes], effect[probes] = number, shift if mean[probes].mean() < 0.5 else -shift
    if not mixed:
        betas, effect = betas + np.outer(samples.obs["group"] == "case", effect), 0 * effect
    return with_betas(samples, betas, real.var[["chrom", "pos"]].assign(region=region), effect)


def by_type(sites: pd.DataFrame, column: str = "p_value") -> np.ndarray:
    """Return a column of a site table as cell types × probes."""
    return sites[column].to_numpy().reshape(sites["cell_type"].nunique(), -1)


def share_found(adata: AnnData, regions: pd.DataFrame) -> float:
    """Return the share of planted regions that a region with fwer ≤ 0.05 overlaps."""
    planted = adata.var[adata.var["region"] > 0].groupby("region")["pos"].agg(["min", "max"])
    called = regions[regions["fwer"] <= 0.05]
    overlaps = ((called["start"] <= hi) & (called["end"] >= lo) for lo, hi in planted.to_numpy())
    return float(np.mean([overlap.any() for overlap in overlaps]))
