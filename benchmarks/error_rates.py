"""Error rates and power of the site and region methods: the tables of docs/error-rates.md.

    python -m benchmarks.error_rates DATA [simulated] [stress] [real] [montano] [regions] [bent]

DATA is the folder of public data, with downloads/ and manifests/.
"""

import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import pybrainmix as pbm
from benchmarks import studies
from benchmarks.studies import by_type, exact, share_found


def site_rates(made: Iterable[AnnData], *, peers: bool = True, **design: Any) -> pd.Series:
    """Average, over studies, the share of p < 0.05 in each kind of site."""
    rows = []
    for adata in made:
        affected = (adata.var["effect"] != 0).to_numpy()
        aged = adata.var.get("aged", adata.var["effect"] != adata.var["effect"]).to_numpy()
        null = adata.var["specific"].to_numpy() & ~affected & ~aged
        test = partial(pbm.tl.differential, variable="group", **design)
        sites = test(adata)
        p, best = by_type(sites), by_type(test(exact(adata), method="ols"))
        row = {f"null {k}": np.mean(each[null] < 0.05) for k, each in enumerate(p)}
        row["joint"] = np.mean(by_type(sites, "p_joint")[0, null] < 0.05)
        row["tail"] = np.mean(p[:, ~affected] < 1e-4) / 1e-4
        row["exact M2"] = np.mean(best[:, null] < 0.05)
        if affected.any():
            row["other types"] = np.mean(p[1:, affected] < 0.05)
            row["power"] = np.mean(p[0, affected] < 0.05)
            row["exact power"] = np.mean(best[0, affected] < 0.05)
        if aged.any():
            row["aged"] = np.mean(p[:, aged] < 0.05)
        for model in ("M1", "M3", "M2") if peers else ():
            plain = by_type(test(adata, model=model, method="ols"))
            row[model] = np.mean(plain[:, aged if aged.any() else null] < 0.05)
        rows.append(row)
    mean = pd.DataFrame(rows).mean()
    nulls = mean.filter(like="null ")
    return pd.concat([pd.Series({"default": nulls.max()}), mean.drop(nulls.index)])


def simulated(_: Path) -> pd.DataFrame:
    """Sites, by number of cell types and samples."""
    cases = [(k, n) for k in (2, 3, 5) for n in (40, 200, 1000)]
    return pd.DataFrame(
        {
            f"{k} types, n = {n}": site_rates(studies.simulated(n, k, s) for s in range(20))
            for k, n in cases
        }
    ).T


def stress(_: Path) -> pd.DataFrame:
    """Sites of two cell types under harder conditions."""
    paired = {"repeats": 2}, {"block": "donor"}
    cases: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "exact proportions": ({"error": 0}, {}),
        "age in neurons": ({"aged": 0.1}, {"covariates": ["age"]}),
        "two hidden batches": ({"batches": 2}, {}),
        "effects at 15%": ({"affected": 0.15}, {}),
        "15%, mimicking composition": ({"affected": 0.15, "aligned": True}, {}),
        "2% of probes differ": ({"specific": 0.02}, {}),
        "300 probes": ({"n_probes": 300}, {}),
        "pairs, between donors": paired,
        "pairs, within donors": (paired[0] | {"within": True}, paired[1]),
    }
    return pd.DataFrame(
        {
            f"{name}, n = {n}": site_rates(
                (studies.simulated(n, 2, s, **made) for s in range(20)), **design
            )
            for name, (made, design) in cases.items()
            for n in (40, 400)
        }
    ).T


def real(data: Path) -> pd.DataFrame:
    """Sites in mixtures of real donors."""
    return pd.DataFrame(
        {
            f"{'dasen' if normalised else 'raw'}, error {error}": site_rates(
                studies.real_mixtures(data, s, normalised=normalised, error=error)
                for s in range(200)
            )
            for normalised in (False, True)
            for error in (0.04, 0)
        }
    ).T


def slopes(adata: AnnData) -> dict[str, float]:
    """Regress M1's bias on δ times the shift in composition, and estimates on true effects."""
    var, glia = adata.var, adata.obsm["truth"]["glia"].groupby(adata.obs["group"]).mean()
    null = (var["effect"] == 0).to_numpy()
    test = partial(pbm.tl.differential, adata, "group")
    m1 = by_type(test(model="M1", method="ols"), "estimate")[0]
    bias = var["delta"] * (glia["case"] - glia["control"])
    estimates = {
        "M1": m1,
        "M3": by_type(test(model="M3", method="ols"), "estimate")[0],
        "M2": by_type(test(method="ols"), "estimate")[0],
        "default": by_type(test(), "estimate")[0],
    }
    found = {name: np.polyfit(var["effect"], each, 1)[0] for name, each in estimates.items()}
    return {"M1 bias": np.polyfit(bias[null], m1[null], 1)[0], **found}


def montano(data: Path) -> pd.DataFrame:
    """The two results of Montaño et al."""
    made: dict[str, Callable[[int], AnnData]] = {
        "simulated, n = 200": partial(studies.simulated, 200, 2),
        "real donors": partial(studies.real_mixtures, data, normalised=True),
    }
    return pd.DataFrame(
        {
            name: pd.DataFrame([slopes(make(s)) for s in range(50)]).mean()
            for name, make in made.items()
        }
    ).T


def any_region(data: Path, count: int, made: dict[str, Any], **design: Any) -> float:
    """Return the share of null studies with a region at fwer ≤ 0.05."""
    hunt = partial(pbm.tl.bumphunt, variable="group", n_resamples=99, **design)
    tables = (hunt(studies.real_residuals(data, s, **made), seed=s) for s in range(count))
    return float(np.mean([(table["fwer"] <= 0.05).any() for table in tables]))


def power(data: Path, count: int, **design: Any) -> float:
    """Return the share found of regions shifted by 0.04, in 10 against 10 under M1."""
    made = (studies.real_residuals(data, s, n_regions=20, mixed=False) for s in range(count))
    hunt = partial(pbm.tl.bumphunt, variable="group", model="M1", n_resamples=199, **design)
    return float(np.mean([share_found(adata, hunt(adata)) for adata in made]))


def regions(data: Path) -> pd.DataFrame:
    """Regions on real cortex residuals."""
    null = partial(any_region, data, 400)
    rates = {
        "FWER, M1": null({"mixed": False}, model="M1"),
        "FWER, M2": null({}),
        "FWER, M3": null({}, model="M3"),
        "FWER, M2, age in neurons": null({"aged": True}, covariates=["age"]),
        "FWER, M2, pairs, between donors": null({"repeats": 2}, block="donor"),
        "FWER, M2, pairs, within donors": null({"repeats": 2, "within": True}, block="donor"),
        "FWER, M2, bumphunter": any_region(data, 100, {}, method="bumphunter"),
        "found, default": power(data, 30),
        "found, bumphunter": power(data, 30, method="bumphunter"),
    }
    return pd.Series(rates).to_frame("share")


def bent_rates(n: int, count: int) -> pd.Series:
    """Return the site rates, and the FWER of regions, in null cohorts that went through dasen."""
    hunt = partial(pbm.tl.bumphunt, variable="group", n_resamples=99)
    made = (studies.through_dasen(n, seed) for seed in range(count))
    rows = [site_rates([a]).to_dict() | {"FWER": hunt(a)["fwer"].min() <= 0.05} for a in made]
    return pd.DataFrame(rows).mean()


def bent(_: Path) -> pd.DataFrame:
    """Simulated scans after dasen, which are not linear in composition."""
    return pd.DataFrame({f"n = {n}": bent_rates(n, 100) for n in (48, 200)}).T


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for table in (simulated, stress, real, montano, regions, bent):
        if table.__name__ in (sys.argv[2:] or [table.__name__]):
            print(
                table.__doc__, table(Path(sys.argv[1])).round(3).to_string(), sep="\n", flush=True
            )
