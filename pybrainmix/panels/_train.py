"""Training a panel from sorted samples."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.messages import listing, log, require_choice, warn
from pybrainmix._stats.deconvolve import covariance, idol, markers
from pybrainmix.panels._panel import Panel
from pybrainmix.panels._reference import Reference
from pybrainmix.panels._regions import by_regions

Selection = Literal["auto", "anova", "idol", "regions"]


@one_blas_thread()
def train(
    reference: AnnData,
    cell_type: str,
    *,
    method: Selection = "auto",
    n_markers: int | None = None,
    name: str | None = None,
    classes: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    seed: int = 0,
    **options: Any,
) -> Panel:
    """Choose markers from sorted samples, and return their panel.

    Parameters
    ----------
    reference
        Betas of sorted samples, processed as the bulk samples will be. It is not changed.
    cell_type
        The column of `obs` with each sample's cell type.
    method
        "auto" separates every pair of types and keeps the covariance between markers, for
        generalised least squares. "anova" is minfi's and CETYGO's choice, "idol" that of
        Koestler et al. (2016), and "regions" that of Montaño et al. (2013).
    n_markers
        At most so many markers per cell type. By default 400 for "auto", 100 for "anova" and
        "idol", and 500 regions in all.
    name, classes, labels
        As for `Panel`.
    seed
        For "idol"; the other methods are not random.
    **options
        For "anova": `p_threshold=1e-8`, and `select="both"` (half up, half down) or "any".
        For "idol": `rounds=300`, and `n_candidates=150` each way per type.
        For "regions": `cutoff=0.1`, the least difference of a member probe; `max_gap=500` bases
        between members; and `universal`, a column of brain regions, to keep only the markers
        whose means agree across them within `tolerance=0.05`.

    Examples
    --------
    >>> from pybrainmix.datasets import simulate
    >>> train(simulate(4, 2000).sorted(4).betas(), "cell_type").method
    'gls'
    """
    panel = trainer(method, n_markers, seed, options)(Reference.of(reference, cell_type))
    log.info("Chose %d markers for %s.", len(panel.means), listing(panel.cell_types))
    name = name or f"trained-{method}"
    return replace(panel, name=name, classes=classes or {}, labels=labels or {})


def trainer(
    method: str, n_markers: int | None, seed: int, options: Mapping[str, Any]
) -> Callable[[Reference], Panel]:
    """Check a method's options, and return the function that trains with them."""
    for option in options:
        if option not in (known := options_of(method)):
            raise ValueError(
                f"method={method!r} has no option {option!r}. It has: {listing(known) or 'none'}."
            )
    require_choice("method", method, _METHODS)
    if n_markers is not None and n_markers < 1:
        raise ValueError(f"n_markers must be positive, but is {n_markers}.")
    seeded = {"seed": seed} if method == "idol" else {}
    return lambda reference: _METHODS[method](reference, n_markers, **seeded, **options)


def options_of(method: str) -> list[str]:
    """Name the options that a method has of its own."""
    require_choice("method", method, _METHODS)
    parameters = signature(_METHODS[method]).parameters.values()
    return [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]


def _auto(reference: Reference, n_markers: int | None) -> Panel:
    usable = reference.usable(0.8, autosomal=True)
    total = (n_markers or 400) * len(reference.cell_types)
    chosen, strength, distinct = markers.by_pairs(reference.summary.at(usable), total)
    betas = reference.betas(usable[chosen])
    strength = strength[~reference.sites.names[usable[chosen]].duplicated()]
    reference.require_separable(betas)
    if not distinct.all():
        pairs = np.array(reference.cell_types)[np.argwhere(np.triu(~distinct))]
        warn(
            f"No probe differs beyond chance between {listing([' and '.join(p) for p in pairs])}, "
            "so their proportions are unreliable. Check the labels, or merge those types."
        )
    model = covariance.choose(betas.to_numpy(), reference.used, strength)
    return reference.panel(betas, model, "sum_to_one")


def _anova(
    reference: Reference, n_markers: int | None, *, p_threshold: float = 1e-8, select: str = "both"
) -> Panel:
    require_choice("select", select, ("both", "any"))
    if not 0 < p_threshold <= 1:
        raise ValueError(f"p_threshold must be a probability above 0, but is {p_threshold}.")
    reference.require_replicates(2, "ANOVA")
    usable = reference.usable()
    summary = reference.summary.at(usable)
    chosen = markers.by_anova(summary, n_markers or 100, p_threshold, both_ways=select == "both")
    return reference.panel(reference.betas(usable[chosen]))


def _idol(
    reference: Reference,
    n_markers: int | None,
    seed: int,
    *,
    rounds: int = 300,
    n_candidates: int = 150,
) -> Panel:
    if min(rounds, n_candidates) < 1:
        raise ValueError("rounds and n_candidates must be positive.")
    reference.require_replicates(2, "IDOL")
    usable, k = reference.usable(), len(reference.cell_types)
    betas = reference.betas(usable[markers.by_welch(reference.summary.at(usable), n_candidates)])
    size = (n_markers or 100) * k
    if size < betas.shape[1]:
        rng = np.random.default_rng(seed)
        samples = [rng.choice(np.flatnonzero(reference.used == code)) for code in range(k)]
        truth = idol.mixtures(k)
        mixed = truth @ betas.to_numpy()[samples]
        profiles = reference.means(betas).to_numpy()
        betas = betas.iloc[:, idol.optimise(mixed, profiles, truth, size, rounds, rng)]
    return reference.panel(betas)


_METHODS: dict[str, Callable[..., Panel]] = {
    "auto": _auto,
    "anova": _anova,
    "idol": _idol,
    "regions": by_regions,
}
