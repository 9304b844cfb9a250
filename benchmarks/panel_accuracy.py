"""Accuracy and interval coverage of trained panels, on real donors and on simulated tissues.

    python -m benchmarks.panel_accuracy --sorted flowSorted.RData --manifest 450K \\
        --titration example.methyTitration.rda

A study whose file is not given is skipped. `ratio` is the RMSE over that of ANOVA markers with
Houseman's projection, and `worst` the largest such ratio in a single split or simulation.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit, logit

import pybrainmix as pbm

BASELINE = "anova"


def score(panel, bulk, truth, **options):
    pbm.tl.deconvolve(bulk, panel, **options)
    estimate, lower, upper = (
        bulk.obsm[f"proportions{end}"][truth.columns].to_numpy() for end in ("", "_lower", "_upper")
    )
    true = truth.to_numpy()
    return {
        "mse": np.mean((estimate - true) ** 2),
        "coverage": np.mean((lower <= true) & (true <= upper)),
        "half_width": np.mean(upper - lower) / 2,
    }


def summary(rows, keys):
    table = pd.DataFrame(rows)
    baseline = table[table["method"] == BASELINE].set_index([*keys, "run"])["mse"]
    table = table.join(baseline.rename("baseline"), on=[*keys, "run"])
    groups = table.assign(worst=np.sqrt(table["mse"] / table["baseline"])).groupby(
        [*keys, "method"], sort=False
    )
    means = groups[["mse", "baseline", "coverage", "half_width"]].mean()
    means.insert(0, "rmse", np.sqrt(means.pop("mse")))
    means.insert(1, "ratio", means["rmse"] / np.sqrt(means.pop("baseline")))
    means.insert(2, "worst", groups["worst"].max())
    return means.round(3).to_string()


def anova(reference, cell_type):
    """With few samples hardly a probe has p < 1e-8; the baseline then gets a looser threshold."""
    p_threshold = 1e-8 if reference.n_obs > 8 else 1e-4
    return pbm.panels.train(reference, cell_type, method="anova", p_threshold=p_threshold)


def donor_mixtures(nuclei):
    """Mix each donor's neurons and glia in tenths."""
    ordered = nuclei[nuclei.obs.sort_values(["SampleID", "CellType"]).index]
    tenths = np.column_stack([np.arange(1, 10), np.arange(9, 0, -1)]) / 10
    pairs = np.asarray(ordered.X).reshape(-1, 2, ordered.n_vars)
    truth = pd.DataFrame(
        np.tile(tenths, (len(pairs), 1)), columns=list(ordered.obs["CellType"][:2])
    )
    return AnnData(np.vstack(tenths @ pairs), var=nuclei.var), truth


def sorted_cortex(path, manifest, runs):
    raw = pbm.io.read_rds(path, manifest=manifest)
    data = {"raw": raw, "dasen": raw.copy()}
    pbm.pp.dasen(data["dasen"])
    donors, rows = raw.obs["SampleID"], []
    cases = [(kind, kind, n) for kind in data for n in (23, 15, 8, 3)]
    for (trained, applied, n), run in product([*cases, ("dasen", "raw", 23)], range(runs)):
        used = donors.isin(np.random.default_rng(run).permutation(donors.unique())[:n]).to_numpy()
        reference, mixed = data[trained][used].copy(), donor_mixtures(data[applied][~used])
        base = anova(reference, "CellType")
        fits = {BASELINE: (base, {}), "auto": (pbm.panels.train(reference, "CellType"), {})}
        if n == 23:
            fits |= {
                "anova, means only": (pbm.panels.Panel(base.means), {}),
                "anova, sum to one": (base, {"constraint": "sum_to_one"}),
                "anova, rpc": (base, {"method": "rpc"}),
                "idol": (pbm.panels.train(reference, "CellType", method="idol"), {}),
                "regions": (pbm.panels.train(reference, "CellType", method="regions"), {}),
            }
        case = {"reference": trained, "bulk": applied, "donors": n, "run": run}
        rows += [
            {**case, "method": method, **score(panel, *mixed, **options)}
            for method, (panel, options) in fits.items()
        ]
    return summary(rows, ["reference", "bulk", "donors"])


def titration(path):
    series = pbm.io.read_rds(path)
    letter = series.obs_names.str[0]
    reference = series[letter.isin(["A", "B"])].copy()
    reference.obs["source"] = reference.obs_names.str[0]
    bulk = series[~letter.isin(["A", "B"])].copy()
    share = bulk.obs_names.str[0].map({"C": 0.9, "D": 0.75, "E": 0.5})
    truth = pd.DataFrame({"A": share, "B": 1 - share}, bulk.obs_names)
    estimates, rows = {"truth": truth}, []
    for method, fit in ((BASELINE, anova), ("auto", pbm.panels.train)):
        scores = score(fit(reference, "source"), bulk, truth)
        rows.append({"series": "titration", "run": 0, "method": method, **scores})
        estimates[method] = bulk.obsm["proportions"]
    return f"{pd.concat(estimates, axis=1).round(3)}\n{summary(rows, ['series'])}"


def tissue(kind, n_types, rng):
    """Return a function that draws the cell types of one donor of an invented tissue."""
    n_probes, n_markers = 6000, {"few markers": 30}.get(kind, 150)
    if kind == "blood":
        markers = pbm.panels.load("blood").means.to_numpy().T
    else:
        own = np.kron(np.eye(n_types), np.ones(n_markers))
        gap = rng.uniform(0.2, 0.8, own.shape[1])
        markers = 0.5 + rng.choice([-1, 1], len(gap)) * (0.4 - own * gap)
    shared = rng.beta(0.5, 0.5, n_probes - markers.shape[1]).clip(0.03, 0.97)
    profiles = np.hstack([markers, np.tile(shared, (n_types, 1))])
    loadings = rng.normal(0, 0.1 * (kind in ("shared factors", "blood")), (4, n_probes))

    def donor():
        if kind == "even noise":
            return (profiles + rng.normal(0, 0.03, profiles.shape)).clip(0, 1)
        shift = rng.normal(size=(n_types, 4)) @ loadings + rng.normal(0, 0.2, profiles.shape)
        betas = expit(logit(profiles) + shift)
        if kind == "impure sorts":
            stray = rng.uniform(0, 0.1, (n_types, 1))
            return (1 - stray) * betas + stray * betas.mean(axis=0)
        return betas

    return donor


def simulated(runs):
    kinds = ["even noise", "logit noise", "few markers", "shared factors", "impure sorts"]
    rows = []
    for (kind, k), n, run in product(
        [*product(kinds, (2, 4, 7)), ("blood", 6)], (3, 10), range(runs)
    ):
        rng = np.random.default_rng([run, k, n])
        donor, types = tissue(kind, k, rng), [f"type{i}" for i in range(k)]
        reference = AnnData(np.vstack([donor() for _ in range(n)]))
        reference.obs["cell_type"] = types * n
        truth = pd.DataFrame(rng.dirichlet(np.full(k, 2), 100), columns=types)
        betas = np.stack([weights @ donor() for weights in truth.to_numpy()])
        bulk = AnnData(betas + rng.normal(0, 0.02, betas.shape))
        for method, fit in ((BASELINE, anova), ("auto", pbm.panels.train)):
            case = {"tissue": kind, "types": k, "samples": n, "run": run, "method": method}
            rows.append(case | score(fit(reference, "cell_type"), bulk, truth))
    return summary(rows, ["tissue", "types", "samples"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sorted", help="flowSorted.RData, from the R package quantro")
    parser.add_argument("--manifest", default="450K")
    parser.add_argument("--titration", help="example.methyTitration.rda, from the R package lumi")
    parser.add_argument("--splits", type=int, default=30)
    parser.add_argument("--simulations", type=int, default=5)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "CETYGO exceeds")
    if arguments.sorted:
        print(sorted_cortex(arguments.sorted, arguments.manifest, arguments.splits))
    if arguments.titration:
        print(titration(arguments.titration))
    if arguments.simulations:
        print(simulated(arguments.simulations))


if __name__ == "__main__":
    main()
