"""Genome-wide hits, false and true: the tables of docs/genome-wide-hits.md.

    python -m benchmarks.genome_wide DATA [false_hits] [power] [regions] [attribution] [batches]

DATA is the folder of public data. The columns of limma, CellDMC (EpiDISH) and sva need R with
those packages, and are empty without them.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import pybrainmix as pbm
from benchmarks import hard_designs as hard
from benchmarks.studies import by_type
from pybrainmix._stats.model.multiple import benjamini_hochberg, inflation

STUDIES = 200
# CellDMC and sva take seconds for each study.
STUDIES_OF_SLOW_PEERS = 10


def fit(adata: AnnData, **options: Any) -> pbm.tl.Fit:
    return pbm.tl.fit(adata, "x", **adata.uns["design"] | options)


def ours(adata: AnnData, **options: Any) -> np.ndarray:
    """Return p-values, cell types × probes."""
    return by_type(fit(adata, **options).sites())


def in_r(peer: str, made: list[AnnData]) -> list[np.ndarray]:
    """Return a peer's p-values for each study, or none if it is not installed."""
    if not shutil.which("Rscript"):
        return []
    with tempfile.TemporaryDirectory() as folder:
        for i, adata in enumerate(made):
            adata.X.astype(float).tofile(f"{folder}/{i}.betas")
            samples = adata.obs.filter(["x", "donor"] if "block" in adata.uns["design"] else ["x"])
            samples = samples.join(adata.obsm.get("proportions", samples[[]]))
            samples.assign(model=adata.uns["design"].get("model", "M2")).to_csv(f"{folder}/{i}.csv")
        script = Path(__file__).with_name("site_peers.R")
        subprocess.run(["Rscript", script, peer, folder], check=True, stdout=subprocess.DEVNULL)
        files = (Path(folder, f"{i}.p") for i in range(len(made)))
        found = zip(files, made, strict=True)
        return [np.fromfile(file).reshape(-1, a.n_vars) for file, a in found if file.exists()]


def null_rates(tables: Iterable[np.ndarray]) -> pd.Series:
    """Summarise the p-values of null studies."""
    rows = [
        {
            "false hit": np.nanmin(p) < 0.05 / p.size,
            "p < 0.05": np.mean(p < 0.05),
            "at FDR 0.05": sum(np.sum(benjamini_hochberg(each) < 0.05) for each in p),
        }
        for p in tables
    ]
    summaries = {"false hit": "mean", "p < 0.05": "mean", "at FDR 0.05": "median"}
    return pd.DataFrame(rows, columns=list(summaries), dtype=float).agg(summaries)


def null_designs(data: Path) -> dict[str, Callable[[int], AnnData]]:
    return {
        "M2, 14 against 15": partial(hard.mixed_donors, data),
        "M2, 7 against 22": partial(hard.mixed_donors, data, cases=7),
        "M1, plaque load": partial(hard.plaque_load, data),
        "two mixtures a donor": partial(hard.mixed_donors, data, repeats=2),
        "two mixtures a donor, one in each group": partial(
            hard.mixed_donors, data, repeats=2, within=True
        ),
        "two cortices a donor": partial(hard.cortex_residuals, data, repeats=2),
        "unequal spread": hard.unequal_spread,
        "unequal spread at a fifth of probes": partial(hard.unequal_spread, share=0.2),
        "unequal spread, M2": partial(hard.unequal_spread, model="M2"),
    }


def false_hits(data: Path) -> pd.DataFrame:
    """Null studies with a site that passes Bonferroni's threshold."""
    rows = {}
    for name, make in null_designs(data).items():
        made = [make(seed) for seed in range(STUDIES)]
        rows[name, "default"] = null_rates(map(ours, made))
        blocked = "block" in made[0].uns["design"]
        rows[name, "limma"] = null_rates(
            in_r("limma", made[: STUDIES_OF_SLOW_PEERS if blocked else None])
        )
        if not made[0].uns["design"]:
            rows[name, "CellDMC"] = null_rates(in_r("CellDMC", made[:STUDIES_OF_SLOW_PEERS]))
    return pd.DataFrame(rows).T


def found(made: list[AnnData], tables: Iterable[np.ndarray]) -> dict[str, float]:
    """Return the share of planted effects that pass p < 1e-4, and Bonferroni's threshold."""
    rows = [
        {"p < 1e-4": np.mean(true < 1e-4), "Bonferroni": np.mean(true < 0.05 / p.size)}
        for adata, p in zip(made, tables, strict=False)
        for true in [p[0, adata.var["effect"] != 0]]
    ]
    return pd.DataFrame(rows).mean().to_dict()


def power(data: Path) -> pd.DataFrame:
    """Planted effects that are found."""
    designs = {
        "M2, 14 against 15": partial(hard.mixed_donors, data, effect=0.15),
        "M2, 7 against 22": partial(hard.mixed_donors, data, cases=7, effect=0.15),
        "M1, plaque load": partial(hard.plaque_load, data, effect=0.03),
        "M2, 600 samples": partial(hard.one_brain_region, kinds="n", sd=0.1, n_probes=4000),
    }
    rows = {}
    for name, make in designs.items():
        made = [make(seed) for seed in range(STUDIES // 5)]
        rows[name, "default"] = found(made, map(ours, made))
        rows[name, "limma"] = found(made, in_r("limma", made))
    return pd.DataFrame(rows).T


def any_region(make: Callable[[int], AnnData], count: int) -> float:
    """Return the share of null studies with a region at fwer ≤ 0.05."""
    tables = (fit(make(seed)).regions(n_resamples=99, seed=seed) for seed in range(count))
    return float(np.mean([(table["fwer"] <= 0.05).any() for table in tables]))


def regions(data: Path) -> pd.DataFrame:
    """Null studies with a region at FWER 0.05."""
    rates = {name: any_region(make, STUDIES) for name, make in null_designs(data).items()}
    return pd.Series(rates).to_frame("share")


def attributed(made: Iterable[AnnData]) -> pd.Series:
    """Return the shares found and false in each type, by `fdr` and by plain Benjamini-Hochberg."""
    rows = []
    for adata in made:
        sites, row = fit(adata).sites(), {}
        rates = {
            "fdr": by_type(sites, "fdr"),
            "plain": list(map(benjamini_hochberg, by_type(sites))),
        }
        truths = {name: adata.var[name].to_numpy() != 0 for name in ("neuron", "glia")}
        calls = {
            (how, name): (rate < 0.05, truths[name])
            for how, by_row in rates.items()
            for name, rate in zip(truths, by_row, strict=True)
        }
        calls["fdr_site", "any"] = (
            by_type(sites, "fdr_site")[0] < 0.05,
            truths["neuron"] | truths["glia"],
        )
        for key, (called, true) in calls.items():
            row[*key, "found"] = called[true].mean() if true.any() else np.nan
            row[*key, "false"] = (called & ~true).sum() / max(called.sum(), 1)
        rows.append(pd.Series(row))
    return pd.concat(rows, axis=1).mean(axis=1).sort_index()


def attribution(_: Path) -> pd.DataFrame:
    """Effects found and falsely claimed in each cell type, with 600 samples."""
    cases: dict[str, dict[str, Any]] = {
        "either type": {},
        "neurons only": {"kinds": "n"},
        "opposite": {"kinds": "o"},
        "all three": {"kinds": "ngo"},
        "either, SD 0.2": {"sd": 0.2, "n": 100},
    }
    return pd.DataFrame(
        {
            name: attributed(hard.one_brain_region(seed, **made) for seed in range(STUDIES // 2))
            for name, made in cases.items()
        }
    )


def null_inflation(made: list[AnnData], tables: Iterable[np.ndarray]) -> float:
    """Return the mean genomic inflation of the probes without an effect."""
    each = [inflation(p[0, a.var["effect"] == 0]) for a, p in zip(made, tables, strict=False)]
    return float(np.mean(each)) if each else np.nan


def batches(data: Path) -> pd.DataFrame:
    """Genomic inflation under M3, with hidden batches that spare the cell-type probes."""
    rows = {}
    for name, source in (("simulated", None), ("real donors", data)):
        made = [hard.hidden_batches(seed, data=source) for seed in range(STUDIES_OF_SLOW_PEERS)]
        rows[name] = {
            "default": null_inflation(made, map(ours, made)),
            "no factors": null_inflation(made, map(partial(ours, max_factors=0), made)),
            "sva and limma": null_inflation(made, in_r("sva", made)),
        }
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for table in (false_hits, power, regions, attribution, batches):
        if table.__name__ in (sys.argv[2:] or [table.__name__]):
            print(
                table.__doc__, table(Path(sys.argv[1])).round(3).to_string(), sep="\n", flush=True
            )
