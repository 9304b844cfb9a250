"""The smallest effect that a study of each size can find: `python -m benchmarks.sample_size DATA`.

The donors are made of the real sorted cortex. Each takes its neurons and glia at every probe from a
real donor drawn for that probe, so a probe varies as much as it really does, in a cohort of any
size. `Fit.detectable` gives the detectable effect, and planting that effect checks it.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import pybrainmix as pbm

GENOME_WIDE = 9e-8
PLANTED = 200
# What is tested: the model, the row of its table, and the mean and SD of the share of neurons.
ANALYSES = {
    "bulk, M3": ("M3", "bulk", 0.4, 0.08),
    "glia, M2": ("M2", "glia", 0.4, 0.08),
    "neurons, M2": ("M2", "neuron", 0.4, 0.08),
    "sorted neurons": ("M1", "bulk", 1.0, 0.0),
}


def profiles(manifest: Path) -> np.ndarray:
    """Return normalised betas, as neurons and glia × donors × reliable autosomal probes."""
    nuclei = pbm.datasets.sorted_cortex(manifest=manifest)
    pbm.pp.dasen(nuclei, groupby="cell_type")
    nuclei = pbm.pp.filter_probes(nuclei)
    betas = nuclei.to_df().set_axis(pd.MultiIndex.from_frame(nuclei.obs[["cell_type", "donor"]]))
    return np.stack([betas.loc[name].sort_index() for name in ("neuron", "glia")])


def study(real: np.ndarray, n: int, mean: float, sd: float, rng: np.random.Generator) -> AnnData:
    """Mix `n` donors, of whom every second is a case, with proportions that are off by 0.03."""
    _, n_donors, n_probes = real.shape
    neurons, glia = real[:, rng.integers(n_donors, size=(n, n_probes)), np.arange(n_probes)]
    share = rng.normal(mean, sd, n).clip(0.05, 1)
    obs = pd.DataFrame({"group": np.resize(["control", "case"], n), "share": share})
    adata = AnnData(share[:, None] * neurons + (1 - share[:, None]) * glia, obs.rename(index=str))
    if sd:
        given = (share + rng.normal(0, 0.03, n)).clip(0, 1)
        proportions = {"neuron": given, "glia": 1 - given}
        adata.obsm["proportions"] = pd.DataFrame(proportions, adata.obs_names)
    return adata


def detectable(adata: AnnData, model: str, tested: str) -> tuple[float, float, float]:
    """Return the effect at a typical probe, its power when planted, and that at a variable one."""
    fit = pbm.tl.fit(adata, "group", model=model)
    table = fit.detectable(alpha=GENOME_WIDE).set_index("cell_type")
    effect = table.loc[tested, "detectable_effect"]
    se = fit.sites().query("cell_type == @tested")["se"].to_numpy()
    typical = np.argsort(np.abs(se - np.median(se)))[:PLANTED]

    share = adata.obs["share"].to_numpy()
    carried = {"bulk": 1, "neuron": share, "glia": 1 - share}[tested]
    shift = effect * carried * (adata.obs["group"] == "case").to_numpy()
    changed = adata.copy()
    changed.X[:, typical] += np.outer(shift, np.sign(0.5 - adata.X[:, typical].mean(axis=0)))
    p = pbm.tl.fit(changed, "group", model=model).sites().query("cell_type == @tested")["p_value"]
    power = (p.to_numpy()[typical] < GENOME_WIDE).mean()
    return effect, power, effect * np.quantile(se, 0.9) / np.median(se)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with downloads/ and manifests/")
    data = parser.parse_args().data
    os.environ["PYBRAINMIX_DATA"] = str(data / "downloads")
    real, rng = profiles(data / "manifests" / "450k.csv.gz"), np.random.default_rng(0)
    rows = [
        (name, n, *detectable(study(real, 2 * n, mean, sd, rng), model, tested))
        for name, (model, tested, mean, sd) in ANALYSES.items()
        for n in (12, 25, 50, 100, 250, 500)
        for _ in range(3)
    ]
    table = pd.DataFrame(rows, columns=["analysis", "per group", "effect", "power", "variable"])
    print(f"{real.shape[2]} probes")
    print(table.groupby(["analysis", "per group"]).mean().round(3).to_string())


if __name__ == "__main__":
    main()
