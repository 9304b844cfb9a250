"""Cell-type proportions of bulk samples."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import obs, provenance
from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._core.sites import Sites
from pybrainmix._stats import Array
from pybrainmix._stats.deconvolve.projection import Constraint
from pybrainmix.panels import Panel
from pybrainmix.panels._estimate import MIN_MARKERS, Estimate, Estimator, Method
from pybrainmix.panels._published import BEST_MODELS, BRAIN_MODELS, resolve

PanelLike = Panel | PathLike

ALL_MODELS = "all"
CETYGO_LIMIT = 0.1


@one_blas_thread()
def deconvolve(
    adata: AnnData,
    panel: PanelLike | Mapping[str, PanelLike] = BRAIN_MODELS[0],
    *,
    method: Method = "auto",
    constraint: Constraint | None = None,
    groupby: str | None = None,
    level: float = 0.95,
) -> None:
    """Estimate each sample's cell-type proportions, in place.

    The proportions w ≥ 0 minimise (y − Xw)'Σ⁻¹(y − Xw), where y holds a sample's betas at the
    markers that it has and X the panel's means. Σ is the identity for Houseman's projection, and
    the panel's covariance for generalised least squares.

    Parameters
    ----------
    adata
        Gains `obsm["proportions"]`, with its intervals in `obsm["proportions_lower"]` and
        `obsm["proportions_upper"]`; `obs["cetygo"]`, the root mean square difference between a
        sample and its reconstruction, above 0.1 where the panel does not fit; and
        `obs["markers_missing"]`. A slash in a cell type's name becomes an underscore.
    panel
        A Panel, the name of a published one, or a panel file; or a mapping from each group of
        `groupby` to one of these. "all" runs the 15 published brain models: the keys above come
        from "brain-1-anova", and `obsm` also gains `best_estimates` (ten cell types, each from its
        best model), `model_proportions` and `model_cetygo`.
    method
        "houseman"; "gls"; "rpc", the robust regression of EpiDISH; or "auto", which is "gls" for a
        panel with a covariance and "houseman" for any other. Under "rpc", a sample that follows no
        cell type is named, and gets missing values.
    constraint
        "nonnegative", "sum_to_one" or "at_most_one". By default it is the panel's own,
        "nonnegative" for the published ones and whenever `method="houseman"`.
    groupby
        The column of `obs`, such as the brain region, that decides each sample's panel.
    level
        The confidence level of the intervals.
    """
    if isinstance(panel, Mapping) != (groupby is not None):
        raise ValueError(
            "For one panel per group, pass a mapping from group to panel and, as groupby=, the "
            "column that holds the groups."
        )
    prepare = partial(Estimator.of, method=method, constraint=constraint, level=level)
    run_all = isinstance(panel, str) and panel.lower() == ALL_MODELS
    if isinstance(panel, Mapping):
        jobs = [(prepare(each), rows) for each, rows in _by_group(adata, panel, str(groupby))]
    else:
        jobs = [(prepare(resolve(BRAIN_MODELS[0] if run_all else panel)), np.arange(adata.n_obs))]

    sites, first = Sites(adata), jobs[0][0].panel
    parts, missing = [], np.zeros(adata.n_obs, int)
    for estimator, rows in jobs:
        found = estimator(sites.read(estimator.panel.probes).iloc[rows])
        _check(found, estimator, adata.obs_names[rows], adata.n_obs)
        missing[rows] = len(estimator.panel.means) - found.markers
        order = estimator.panel.means.columns.get_indexer(first.cell_types)
        parts.append(Estimate(*(part[:, order] if part.ndim == 2 else part for part in found)))
    result = Estimate.join(parts, [rows for _, rows in jobs])
    described = _described(first)
    tables = _all_models(sites, prepare) if run_all else {}

    keys = ("proportions", "proportions_lower", "proportions_upper")
    for key, values in zip(keys, result[: len(keys)], strict=True):
        tables[key] = pd.DataFrame(values, adata.obs_names, described.index)
    provenance.update(adata, cell_types=described)
    adata.obsm.update(tables)
    adata.obs["cetygo"], adata.obs["markers_missing"] = result.cetygo, missing
    used = [(each.panel.name, each.method, each.constraint) for each, _ in jobs]
    names, methods, constraints = (", ".join(dict.fromkeys(x)) for x in zip(*used, strict=True))
    arguments = {"panel": names, "method": methods, "constraint": constraints, "level": level}
    provenance.record(adata, "deconvolve", {**arguments, "groupby": groupby, "all": run_all})


def column_names(cell_types: pd.Index) -> pd.Index:
    """Return the names under which cell types are stored. An h5ad key cannot hold a slash."""
    names = cell_types.astype(str).str.replace("/", "_")
    if not names.is_unique:
        raise ValueError(f"Give these cell types distinct names: {listing(cell_types)}.")
    return names


def _described(panel: Panel) -> pd.DataFrame:
    types = panel.cell_types
    columns = {
        "label": [panel.labels.get(name, name) for name in types],
        "class": [panel.classes.get(name, "") for name in types],
        "overlapping": [name in panel.overlapping for name in types],
    }
    return pd.DataFrame(columns, column_names(panel.means.columns))


def _by_group(
    adata: AnnData, given: Mapping[str, PanelLike], groupby: str
) -> list[tuple[Panel, Array]]:
    """Return each group's panel and rows."""
    groups = obs.groups(adata, groupby)
    by_key = {str(key).strip().casefold(): panel for key, panel in given.items()}
    if lacking := [name for name in groups.categories if name.casefold() not in by_key]:
        raise ValueError(f"No panel is given for {listing(lacking)} of column {groupby!r}.")
    panels = {name: resolve(by_key[name.casefold()]) for name in groups.categories}
    if len({frozenset(panel.cell_types) for panel in panels.values()}) > 1:
        held = "; ".join(f"{name}: {listing(panel.cell_types)}" for name, panel in panels.items())
        raise ValueError(f"The groups' panels must have the same cell types, but have {held}.")
    return [(panel, np.flatnonzero(groups == name)) for name, panel in panels.items()]


def _check(found: Estimate, estimator: Estimator, samples: pd.Index, n_samples: int) -> None:
    """Refuse markers that allow no solution, and warn of doubtful samples."""
    panel = estimator.panel
    total = len(panel.means)
    if (few := found.markers < MIN_MARKERS).any():
        raise ValueError(
            f"Fewer than {MIN_MARKERS} of the {total} markers of panel {panel.name} are present "
            f"in {listing(samples[few])}. Use a panel for this array, or unfiltered data."
        )
    unsolved = np.isnan(found.proportions).any(axis=1)
    if estimator.method == "rpc" and 0 < unsolved.sum() < n_samples:
        warn(
            f"The betas of {listing(samples[unsolved])} follow no cell type of panel {panel.name}, "
            "as when a scan has failed, so their proportions are missing."
        )
    elif unsolved.any():
        raise ValueError(
            f"The markers of {listing(samples[unsolved])} cannot tell the cell types of panel "
            f"{panel.name} apart. Use a panel with fewer types or more markers."
        )
    coverage = f"{found.markers.min()} of the {total} markers of panel {panel.name}"
    log.info("Every sample has at least %s.", coverage)
    if (thin := found.markers < total / 2).any():
        warn(f"As few as {coverage} are present, under half, in {listing(samples[thin])}.")
    if (poor := found.cetygo > CETYGO_LIMIT).any():
        warn(
            f"CETYGO exceeds {CETYGO_LIMIT} for {listing(samples[poor])}: panel {panel.name} "
            "does not fit them, and their proportions are unreliable."
        )


def _all_models(sites: Sites, prepare: Callable[[Panel], Estimator]) -> dict[str, pd.DataFrame]:
    """Run the published brain models. One that a sample's markers cannot serve gives NaN."""
    panels = {name: resolve(name) for name in BRAIN_MODELS}
    betas = sites.read(pd.Index(np.concatenate([panel.probes for panel in panels.values()])))
    found = {name: prepare(panel)(betas) for name, panel in panels.items()}
    cetygo = pd.DataFrame({name: each.cetygo for name, each in found.items()}, sites.samples)
    columns = {
        f"{name}:{cell_type}": column
        for name, each in found.items()
        for cell_type, column in zip(panels[name].cell_types, each.proportions.T, strict=True)
    }
    best = {cell_type: columns[f"{name}:{cell_type}"] for cell_type, name in BEST_MODELS.items()}

    thin = {name: each.markers < len(panels[name].means) / 2 for name, each in found.items()}
    for flags, problem in (
        (cetygo.isna(), "Too few markers are present, so estimates are missing,"),
        (pd.DataFrame(thin, sites.samples) & cetygo.notna(), "Under half the markers are present"),
        (cetygo > CETYGO_LIMIT, f"CETYGO exceeds {CETYGO_LIMIT}"),
    ):
        # The first model's problems have been reported with its own keys.
        if (flags := flags.iloc[:, 1:]).any(axis=None):
            samples, models = flags.index[flags.any(axis=1)], flags.columns[flags.any()]
            warn(f"{problem} for {listing(samples)} under one or more of {listing(models, 15)}.")
    return {
        "best_estimates": pd.DataFrame(best, sites.samples),
        "model_proportions": pd.DataFrame(columns, sites.samples),
        "model_cetygo": cetygo,
    }
