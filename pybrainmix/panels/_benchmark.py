"""The hold-out simulation of Hannon et al. (2024)."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import obs
from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.messages import progress, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.deconvolve.idol import mixtures
from pybrainmix.panels._estimate import Estimator, Method
from pybrainmix.panels._panel import Panel
from pybrainmix.panels._reference import Reference
from pybrainmix.panels._train import Selection, options_of, trainer

_KEYS = {
    "cell_type": ["method", "n_markers", "cell_type"],
    "split": ["method", "n_markers", "split", "cell_type"],
    "mixture": [],
}


@one_blas_thread()
def benchmark(
    reference: AnnData,
    cell_type: str,
    *,
    method: Selection | Sequence[Selection] = "auto",
    n_markers: int | Iterable[int] = range(20, 201, 20),
    n_splits: int = 10,
    donor: str | None = None,
    solver: Method = "auto",
    per: Literal["cell_type", "split", "mixture"] = "cell_type",
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Measure how well panels from a reference recover mixtures of samples that they never saw.

    Each split holds out one sample per cell type, trains on the rest, and mixes the held-out
    samples in every combination of tenths with at least 0.1 of each. All methods and marker
    counts get the same splits.

    Parameters
    ----------
    reference, cell_type
        As for `train`.
    method
        One or more methods of `train`.
    n_markers
        One or more counts of markers per cell type.
    n_splits
        Samples are held out in turn, so each is used once before any is used twice.
    donor
        A column of `obs`. A split then mixes one donor's samples, and trains on none of them.
    solver
        The `method` of `tl.deconvolve`.
    per
        What a row stands for, within a method and marker count: a cell type, a cell type in one
        split, or a cell type in one mixture.
    seed
        For the splits, and for IDOL.
    **options
        Options of `train`, each passed to the methods that have it.

    Returns
    -------
    DataFrame
        `method`, `n_markers` and `cell_type`; then `rmse`, `r`, `bias` (estimate less truth), the
        mean `cetygo`, the `coverage` of the 95% intervals, the mean number of `markers` in the
        panels, and `n` mixtures. Per mixture: `split`, `mixture`, `truth`, `estimate`, `lower`,
        `upper`, `cetygo` and `markers`.
    """
    require_choice("per", per, _KEYS)
    methods = [method] if isinstance(method, str) else list(method)
    counts = list(n_markers) if isinstance(n_markers, Iterable) else [n_markers]
    if n_splits < 1 or not methods or not counts:
        raise ValueError("A benchmark needs at least one split, one method and one marker count.")
    for option in options:
        require_choice("option", option, [name for each in methods for name in options_of(each)])
    trainers = {
        (name, count): trainer(
            name, count, seed, {key: options[key] for key in options_of(name) if key in options}
        )
        for name, count in product(methods, counts)
    }
    whole = Reference.of(reference, cell_type)
    whole.require_replicates(2, "A benchmark")

    tables = []
    splits = _splits(whole, donor, n_splits, np.random.default_rng(seed))
    for split, (mixed, rest) in enumerate(progress(splits, n_splits, "Benchmarking")):
        for (name, count), fit in trainers.items():
            table = _recover(whole, mixed, fit(rest), solver)
            tables.append(table.assign(method=name, n_markers=count, split=split))
    keys = ["method", "n_markers", "split"]
    estimates = pd.concat(tables).set_index(keys).reset_index()
    return estimates if per == "mixture" else _accuracy(estimates, _KEYS[per])


def _splits(
    reference: Reference, donor: str | None, n: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Reference]]:
    """Yield the samples to mix, one per cell type, and the reference that remains."""
    by_type = [np.flatnonzero(reference.codes == k) for k in range(len(reference.cell_types))]
    if donor is None:
        for mixed in np.column_stack([np.resize(rng.permutation(rows), n) for rows in by_type]):
            yield mixed, reference.without(mixed)
        return
    donors = obs.groups(reference.adata, donor).codes
    sources = [set(donors[rows]) for rows in by_type]
    complete = sorted(set.intersection(*sources))
    if not complete or min(map(len, sources)) < 2:
        raise ValueError(
            f"Holding out by {donor!r} needs a donor with every cell type, and two donors of each "
            "type. Leave out donor= to mix samples of different donors."
        )
    for held in np.resize(rng.permutation(complete), n):
        mixed = np.array([rng.choice(rows[donors[rows] == held]) for rows in by_type])
        yield mixed, reference.without(donors == held)


def _recover(reference: Reference, mixed: Array, panel: Panel, solver: Method) -> pd.DataFrame:
    """Deconvolve the mixtures of some samples; a row per mixture and cell type."""
    truth = mixtures(len(mixed))
    pure = reference.sites.read(panel.probes).iloc[mixed]
    found = Estimator.of(panel, solver)(pd.DataFrame(truth @ pure.to_numpy(), columns=pure.columns))
    mixture = np.arange(len(truth)).repeat(len(mixed))
    return pd.DataFrame(
        {
            "mixture": mixture,
            "cell_type": panel.cell_types * len(truth),
            "truth": truth.ravel(),
            "estimate": found.proportions.ravel(),
            "lower": found.lower.ravel(),
            "upper": found.upper.ravel(),
            "cetygo": found.cetygo[mixture],
            "markers": len(panel.means),
        }
    )


def _accuracy(estimates: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    solved = estimates.dropna(subset="estimate")
    error = solved["estimate"] - solved["truth"]
    covered = solved["truth"].between(solved["lower"], solved["upper"])
    groups = solved.assign(rmse=error**2, bias=error, coverage=covered).groupby(keys, sort=False)
    table = groups[["rmse", "bias", "cetygo", "coverage", "markers"]].mean()
    table["rmse"] **= 0.5
    table.insert(1, "r", groups[["truth", "estimate"]].corr()["truth"].xs("estimate", level=-1))
    return table.assign(n=groups.size()).reset_index()
