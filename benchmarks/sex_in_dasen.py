"""Does dasen turn a sample's sex into hits on the autosomes? Null studies, under our defaults.

python -m benchmarks.sex_in_dasen FLOW_SORTED_RDATA MANIFEST_450K [--samples 200 600] [--studies 20]

Each sample mixes the raw neurons and glia of real donors drawn at random. Its X and Y come from a
donor of a sex that is drawn at random too, so no autosomal probe has anything to do with sex.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from anndata import AnnData

import pybrainmix as pbm
from pybrainmix._core import obs
from pybrainmix._core.probes import on_chromosomes

METHODS: dict[str, Callable[[AnnData], object]] = {
    "dasen": pbm.pp.dasen,
    "adjusted_dasen": pbm.pp.adjusted_dasen,
}
# Four cases in five are women, and one control in five.
VARIABLES = ["sex", "group"]


def null_cohort(real: AnnData, n: int, rng: np.random.Generator) -> AnnData:
    """Return raw intensities with true proportions, and the columns `sex` and `group`."""
    on_sex = on_chromosomes(real.var, "X", "Y")
    female = rng.permutation(n) % 2 == 0
    share = rng.normal(0.4, 0.1, n).clip(0.05, 0.95)
    is_neuron = (real.obs["CellType"] == "NeuN_pos").to_numpy()
    is_female = (obs.sexes(real.obs["sex"]) == "F").to_numpy()
    layers = {name: np.zeros((n, real.n_vars), np.float32) for name in ("meth", "unmeth")}
    for fraction, weights in ((is_neuron, share), (~is_neuron, 1 - share)):
        for i in range(n):
            own = rng.choice(np.flatnonzero(fraction))
            giver = rng.choice(np.flatnonzero(fraction & (is_female == female[i])))
            for name, layer in layers.items():
                layer[i] += weights[i] * grafted(real, name, own, giver, on_sex)
    samples = pd.DataFrame(
        {
            "sex": np.where(female, "F", "M"),
            "group": np.where(female ^ (rng.random(n) < 0.2), "case", "control"),
        },
        [f"s{i}" for i in range(n)],
    )
    proportions = pd.DataFrame({"neuron": share, "glia": 1 - share}, samples.index)
    betas = layers["meth"] / (layers["meth"] + layers["unmeth"] + 100)
    return AnnData(betas, samples, real.var, layers=layers, obsm={"proportions": proportions})


def grafted(real: AnnData, layer: str, own: int, giver: int, on_sex: np.ndarray) -> np.ndarray:
    """Return one sample's intensities with another's X and Y, brought to its own scale."""
    values, given = real.layers[layer][own].copy(), real.layers[layer][giver]
    for design in ("I", "II"):
        kind = (real.var["design"] == design).to_numpy()
        scales = (np.sort(x[kind & ~on_sex]) for x in (given, values))
        values[kind & on_sex] = np.interp(given[kind & on_sex], *scales)
    return values


def autosomal_sites(raw: AnnData, method: str, model: str) -> dict[str, pd.DataFrame]:
    """Normalise, drop X and Y, and return each variable's table of sites."""
    adata = raw.copy()
    METHODS[method](adata)
    adata = adata[:, ~on_chromosomes(adata.var, "X", "Y")].copy()
    return {variable: pbm.tl.differential(adata, variable, model=model) for variable in VARIABLES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sorted")
    parser.add_argument("manifest")
    parser.add_argument("--samples", type=int, nargs="+", default=[200, 600])
    parser.add_argument("--studies", type=int, default=20)
    parser.add_argument("--model", default="M2")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    real = pbm.io.read_rds(options.sorted, manifest=options.manifest)
    rows = []
    for n in options.samples:
        for seed in range(options.studies):
            raw = null_cohort(real, n, np.random.default_rng(seed))
            for method in METHODS:
                for variable, sites in autosomal_sites(raw, method, options.model).items():
                    p = sites["p_value"]
                    found = (p < 0.05).mean(), p.min() < 0.05 / len(p), (sites["fdr"] < 0.05).sum()
                    rows.append((n, variable, method, *found))
    keys = ["samples", "variable", "method"]
    table = pd.DataFrame(rows, columns=[*keys, "p < 0.05", "Bonferroni hit", "hits at FDR 0.05"])
    print(table.groupby(keys, sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
