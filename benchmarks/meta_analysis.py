"""Error rates, power and speed of meta-analysis, on real brains and beside the peers.

python -m benchmarks.meta_analysis ../shared/data [sites] [regions] [designs] [peers] [speed]

"peers" needs `comb-p` on the path and the R package dmrff, and "speed" the R package metafor.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import pybrainmix as pbm
from benchmarks import studies
from pybrainmix._core.compute.threads import thread_count

Fits = list[pbm.tl.Fit]


def split_donors(
    data: Path, seed: int, *, normalised: bool = False, cell_type: int = 0, shift: float = 0
) -> list[AnnData]:
    """Deal 29 donors' sorted nuclei out to three cohorts, and shift 3% of the sites in cases."""
    rng, betas = np.random.default_rng(seed), studies.sorted_cortex(data, normalised)[cell_type]
    effect = (rng.random(betas.shape[1]) < 0.03) * np.where(betas.mean(axis=0) < 0.5, shift, -shift)
    var = pd.DataFrame({"effect": effect}, [f"cg{i:08d}" for i in range(len(effect))])
    cohorts = []
    for donors in np.array_split(rng.permutation(betas), 3):
        case = np.arange(len(donors)) % 2
        obs = pd.DataFrame({"group": np.where(case, "case", "control")}).rename(index=str)
        cohorts.append(AnnData((donors + np.outer(case, effect)).clip(0, 1), obs, var))
    return cohorts


def split_cortex(data: Path, seed: int, shift: float = 0) -> list[AnnData]:
    """Deal 20 real cortices out to two cohorts of five against five, and plant 20 regions."""
    whole = studies.real_residuals(data, seed, n_regions=20 * bool(shift), shift=shift, mixed=False)
    return [whole[:10].copy(), whole[10:].copy()]


def fitted(cohorts: list[AnnData], model: str = "M1", **options: object) -> Fits:
    return [pbm.tl.fit(cohort, "group", model=model, **options) for cohort in cohorts]


def sites(data: Path, n_null: int = 200, n_planted: int = 10) -> None:
    print(
        "Three cohorts of about ten donors: null analyses with an FDR hit, and shifts of 0.08 found"
    )
    ways = {
        "df ignored, reml": lambda tables: pbm.tl.meta_analyze(
            [t.drop(columns="df") for t in tables]
        ),
        "reml": pbm.tl.meta_analyze,
        "fixed": lambda tables: pbm.tl.meta_analyze(tables, method="fixed"),
    }
    for method in ("calibrated", "ols"):
        results = {name: ([], []) for name in ways}
        for seed in range(n_null + n_planted):
            shift = 0.08 * (seed >= n_null)
            cohorts = split_donors(
                data, seed, normalised=seed % 4 > 1, cell_type=seed % 2, shift=shift
            )
            tables = [fit.sites() for fit in fitted(cohorts, method=method)]
            for name, pool in ways.items():
                hit, planted = pool(tables)["fdr"].to_numpy() < 0.05, cohorts[0].var["effect"] != 0
                results[name][bool(shift)].append(hit[planted].mean() if shift else hit.any())
        for name, (null, found) in results.items():
            print(f"  {method:<11}{name:<18}{np.mean(null):7.1%}{np.mean(found):7.1%}")


def _judge(
    data: Path, ways: dict[str, Callable[[list[AnnData]], pd.DataFrame]], n_null: int
) -> None:
    print(
        "Two cohorts of ten cortices: null analyses with a region, and regions found at 0.05, 0.03"
    )
    for name, find in ways.items():
        null = [(find(split_cortex(data, seed))["fwer"] <= 0.05).any() for seed in range(n_null)]
        found = [
            np.mean([studies.share_found(each[0], find(each)) for each in planted])
            for shift in (0.05, 0.03)
            for planted in [[split_cortex(data, 1000 + seed, shift) for seed in range(10)]]
        ]
        print(
            f"  {name:<12}{np.mean(null):7.1%} of {n_null}{found[0]:7.1%}{found[1]:7.1%}",
            flush=True,
        )


def from_fits(cohorts: list[AnnData]) -> pd.DataFrame:
    return pbm.tl.meta_regions(fitted(cohorts), n_resamples=199)


def from_tables(cohorts: list[AnnData]) -> pd.DataFrame:
    return pbm.tl.meta_regions([fit.sites() for fit in fitted(cohorts)])


def regions(data: Path) -> None:
    _judge(data, {"fits": from_fits, "tables": from_tables}, 200)


def designs(data: Path, n_null: int = 100) -> None:
    """Pool two cohorts of 20 under M2, with groups that differ in composition."""
    print("M2: null analyses with a region from fits, and from tables; with a site at FDR 0.05")
    for name, repeats in (("independent", 1), ("two samples a donor", 2)):
        false = []
        for seed in range(n_null):
            cohorts = [studies.real_residuals(data, 2 * seed + i, repeats=repeats) for i in (0, 1)]
            fits = fitted(cohorts, "M2", block="donor" if repeats > 1 else None)
            tables = [fit.sites() for fit in fits]
            found = (pbm.tl.meta_regions(each, n_resamples=99)["fwer"] for each in (fits, tables))
            site = (pbm.tl.meta_analyze(tables)["fdr_site"] < 0.05).any()
            false.append([*((fwer <= 0.05).any() for fwer in found), site])
        print(f"  {name:<22}" + "".join(f"{rate:7.1%}" for rate in np.mean(false, axis=0)))


def comb_p(cohorts: list[AnnData]) -> pd.DataFrame:
    """Run comb-p on our pooled p-values, as is usual for arrays. One probe is no region."""
    pooled = pbm.tl.meta_analyze([fit.sites() for fit in fitted(cohorts)], method="fixed").dropna(
        subset="p_value"
    )
    bed = pooled.assign(start=pooled["pos"] - 1)[["chrom", "start", "pos", "p_value"]]
    with tempfile.TemporaryDirectory() as folder:
        bed.to_csv(f"{folder}/p.bed", sep="\t", index=False, header=["#chrom", "start", "end", "p"])
        command = "comb-p pipeline -c 4 --seed 0.05 --dist 750 -p out p.bed"
        done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)
        if not (result := Path(folder, "out.regions-p.bed.gz")).exists():
            if "(0 regions)" not in done.stderr:
                raise RuntimeError(done.stderr[-2000:])
            return pd.DataFrame(columns=["start", "end", "fwer"])
        found = pd.read_csv(result, sep="\t").query("n_probes > 1")
    return found.rename(columns={"z_sidak_p": "fwer"})


_DMRFF = """
var <- read.csv("var.csv")
pre <- lapply(1:2, function(i) {
  sites <- read.csv(sprintf("sites%d.csv", i))
  betas <- as.matrix(read.csv(sprintf("betas%d.csv", i)))
  dmrff::dmrff.pre(sites$estimate, sites$se, betas, var$chrom, var$pos)
})
found <- dmrff::dmrff.meta(pre, verbose = FALSE)$dmrs
write.csv(found[found$n > 1, c("start", "end", "p.adjust")], "found.csv")
"""


def dmrff(cohorts: list[AnnData]) -> pd.DataFrame:
    """Run dmrff, which also gets each cohort's correlations of neighbouring probes."""
    with tempfile.TemporaryDirectory() as folder:
        cohorts[0].var.to_csv(f"{folder}/var.csv")
        for i, (cohort, fit) in enumerate(zip(cohorts, fitted(cohorts), strict=True), 1):
            fit.sites().to_csv(f"{folder}/sites{i}.csv")
            cohort.to_df().T.to_csv(f"{folder}/betas{i}.csv", index=False)
        subprocess.run(["Rscript", "-e", _DMRFF], cwd=folder, check=True, capture_output=True)
        return pd.read_csv(f"{folder}/found.csv").rename(columns={"p.adjust": "fwer"})


def peers(data: Path) -> None:
    _judge(data, {"comb-p": comb_p, "dmrff": dmrff}, 50)


_METAFOR = """
x <- as.matrix(read.csv("effects.csv"))
fit <- function(i) metafor::rma(yi = x[i, 1:10], sei = x[i, 11:20], method = "REML")
invisible(fit(1))
cat(sum(system.time(for (i in seq_len(nrow(x))) try(fit(i), silent = TRUE))[1:2]))
"""


def speed(_: Path, n_probes: int = 900_000, n_in_r: int = 1000) -> None:
    """Time ten cohorts, each in an order of its own and lacking 2% of the probes."""
    rng = np.random.default_rng(0)
    se = 0.01 * np.sqrt(rng.chisquare(60, (10, n_probes)) / 60)
    estimate = rng.normal(0, 0.011, se.shape)
    tables = []
    for own, error in zip(estimate, se, strict=True):
        at = rng.permutation(n_probes)[n_probes // 50 :]
        columns = {"estimate": own[at], "se": error[at], "df": 60 + rng.random(len(at)), "n": 64}
        tables.append(pd.DataFrame({"probe": [f"cg{i:08d}" for i in at], **columns}))
    meta_analyze, clock, processor = pbm.tl.meta_analyze, time.perf_counter(), time.process_time()
    meta_analyze(tables)
    clock, processor = time.perf_counter() - clock, time.process_time() - processor
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(np.r_[estimate, se].T[:n_in_r]).to_csv(f"{folder}/effects.csv", index=False)
        theirs = float(subprocess.check_output(["Rscript", "-e", _METAFOR], cwd=folder))
    theirs *= n_probes / n_in_r
    print(f"Ten cohorts of {n_probes:,} probes: {clock:.1f} s on {thread_count()} threads")
    print(f"  {processor:.1f} CPU s; metafor {theirs:,.0f} CPU s, scaled from {n_in_r:,} probes")
    print(f"  {theirs / processor:,.0f} times as fast")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (sites, regions, designs, peers, speed)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
