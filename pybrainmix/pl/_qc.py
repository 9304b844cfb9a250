"""Figures of quality control. All but `densities` show what `pp.qc` has stored."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from pybrainmix._core import container, obs, provenance
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._stats import Array
from pybrainmix.pl._axes import dots, floats, key, legend, literal, prepare, threshold
from pybrainmix.pl._colors import GREY, GROUPS, PALE, cell_type_colors
from pybrainmix.pl._samples import by_group, flag, groups_of
from pybrainmix.pp import qc_summary
from pybrainmix.pp._clocks import recorded_ages
from pybrainmix.pp._qc.sex import stated_sex
from pybrainmix.pp._sorting import _TYPE_COLUMNS
from pybrainmix.tl._model.betas import sample_of_probes

_DENSITY_PROBES = 20_000
_MOST_CURVES = 150
_BINS = 100


def intensities(adata: AnnData, *, ax: Axes | None = None) -> Axes:
    """Plot each sample's median methylated against its median unmethylated intensity.

    Parameters
    ----------
    adata
        Data with intensities, after `pp.qc`.
    ax
        Where to draw; by default on a new figure.
    """
    x, y = _measured(adata, "intensity", "qc_median_meth", "qc_median_unmeth")
    ax = prepare(ax, "Median methylated intensity", "Median unmethylated intensity")
    dots(ax, x, y, GROUPS[0])
    limit = _settings(adata)["min_intensity"]
    threshold(ax, limit, f"limit {limit:g}")
    ax.axvline(limit, color=GREY, linestyle="--", linewidth=0.8)
    ax.update_datalim([(0, 0)])
    ax.autoscale_view()
    return _finish(ax, adata, "intensity", x, y)


def conversion(adata: AnnData, *, ax: Axes | None = None) -> Axes:
    """Plot each sample's bisulfite conversion.

    Parameters
    ----------
    adata
        Data with control probes, after `pp.qc`.
    ax
        Where to draw; by default on a new figure.
    """
    (y,) = _measured(adata, "conversion", "qc_conversion")
    ax, x = _along_samples(ax, adata, "Bisulfite conversion (%)")
    dots(ax, x, y, GROUPS[0])
    limit = _settings(adata)["min_conversion"]
    threshold(ax, limit, f"limit {limit:g}%")
    ax.update_datalim([(1, limit - 2), (1, 100)])
    ax.autoscale_view()
    return _finish(ax, adata, "conversion", x, y)


def sex(adata: AnnData, *, ax: Axes | None = None) -> Axes:
    """Plot the signals of X and Y, coloured by the stated sex or else the predicted one.

    Without intensities, it shows the share of unmethylated probes on X, which is low in females.

    Parameters
    ----------
    adata
        Data with probes on the sex chromosomes, after `pp.qc`.
    ax
        Where to draw; by default on a new figure.
    """
    if "qc_y_signal" in adata.obs:
        x, y = _measured(adata, "sex", "qc_x_signal", "qc_y_signal")
        ax = prepare(ax, "Median intensity on X (log₂)", "Median intensity on Y (log₂)")
    else:
        (y,) = _measured(adata, "sex", "qc_x_unmethylated")
        ax, x = _along_samples(ax, adata, "Unmethylated probes, X ÷ autosomes")
    settings = _settings(adata)
    source, sexes = "predicted", adata.obs.get("qc_predicted_sex", [None] * adata.n_obs)
    wrong = ~np.asarray(adata.obs.get("qc_sex_pass", True), bool)
    if "qc_sex_pass" in adata.obs and settings["sex"] in adata.obs:
        source, sexes = "stated", stated_sex(adata.obs[settings["sex"]], settings["sex_codes"])
    words = {"F": f"{source} female", "M": f"{source} male"}
    by_group(
        ax, x, y, pd.Categorical([words.get(s) for s in sexes], list(words.values())), front=wrong
    )
    return _finish(ax, adata, "sex", x, y, "mismatch")


def identity(adata: AnnData, *, ax: Axes | None = None) -> Axes:
    """Plot how well each sample's SNP probes match its own donor's, and any other's.

    Parameters
    ----------
    adata
        Data with SNP probes, after `pp.qc`.
    ax
        Where to draw; by default on a new figure.
    """
    own, other = _measured(adata, "identity", "qc_snp_own", "qc_snp_other")
    ax, x = _along_samples(ax, adata, "Correlation of SNP probes")
    whose = "donor" if "qc_identity_pass" in adata.obs else "sample"
    dots(ax, x, other, GROUPS[0], label=f"closest other {whose}")
    if np.isfinite(own).any():
        dots(ax, x, own, GROUPS[1], marker="s", label="same donor")
    limit = _settings(adata)["snp_correlation"]
    threshold(ax, limit, f"one person above {limit:g}")
    ax.update_datalim([(1, 0), (1, 1)])
    ax.autoscale_view()
    at_fault = np.where((other > limit) | np.isnan(own), other, own)
    return _finish(ax, adata, "identity", x, at_fault, "mismatch")


def age(adata: AnnData, *, ax: Axes | None = None) -> Axes:
    """Plot the cortical clock's age against the recorded one.

    Parameters
    ----------
    adata
        Data with ages and the clock's probes, after `pp.qc`.
    ax
        Where to draw; by default on a new figure.
    """
    if "qc_predicted_age" not in adata.obs and "age" not in qc_summary(adata).not_run:
        raise ValueError("The age check needs the cortical clock's probes and a column of ages.")
    (y,) = _measured(adata, "age", "qc_predicted_age")
    x = recorded_ages(adata, _settings(adata)["age"])
    ax = prepare(ax, "Recorded age (years)", "Age by the cortical clock (years)")
    dots(ax, x, y, GROUPS[0])
    middle = sum(ax.get_xlim()) / 2
    ax.axline((middle, middle), slope=1, color=GREY, linewidth=0.8, label="equal ages")
    return _finish(ax, adata, "age", x, y, "far from its age")


def components(adata: AnnData, color: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the samples on the first two principal components.

    Parameters
    ----------
    adata
        Data after `pp.qc`.
    color
        A column of `obs`: groups or a number.
    ax
        Where to draw; by default on a new figure.
    """
    x, y = _measured(adata, "pc", "qc_pc1", "qc_pc2")
    groups = groups_of(adata, color)
    first, second = qc_summary(adata).variance_shares
    ax = prepare(ax, f"PC1 ({first:.0%} of variance)", f"PC2 ({second:.0%})")
    if groups is None:
        points = ax.scatter(x, y, 22, floats(adata.obs[color]), cmap="viridis", linewidths=0)
        ax.figure.colorbar(points, ax=ax, label=literal(color))
    elif obs.plain_name(color) in _TYPE_COLUMNS:
        by_group(ax, x, y, groups, colors=list(cell_type_colors(groups.categories).values()))
    else:
        by_group(ax, x, y, groups)
    return _finish(ax, adata, "pc", x, y, "outlier")


def densities(adata: AnnData, *, before: AnnData | None = None, ax: Axes | None = None) -> Axes:
    """Plot each sample's distribution of betas, from a spread of up to 20,000 probes.

    Parameters
    ----------
    adata
        Betas. Of more than 150 samples, the most unusual and a spread of the rest are drawn.
    before
        The data before normalising, to be drawn behind in grey.
    ax
        Where to draw; by default on a new figure.
    """
    stages = [(before, PALE)] * (before is not None) + [(adata, GROUPS[0])]
    curves = [(_curves(container.betas(data)), color) for data, color in stages]
    ax = prepare(ax, "Beta", "Density")
    for lines, color in curves:
        opacity = 0.9 if color == PALE else float(np.clip(12 / len(lines), 0.15, 0.8))
        ax.add_collection(LineCollection(list(lines), colors=color, linewidths=0.7, alpha=opacity))
    ax.autoscale_view()
    ax.set(xlim=(0, 1), ylim=(0, None))
    if before is not None:
        legend(ax, [key("before", PALE, "-", ""), key("after normalising", GROUPS[0], "-", "")])
    return ax


def _curves(betas: Matrix) -> Array:
    """Return samples × points × (beta, density): histograms, smoothed by a normal kernel."""
    values = sample_of_probes(betas, _DENSITY_PROBES)
    bins = (np.clip(row[~np.isnan(row)] * _BINS, 0, _BINS - 1).astype(int) for row in values)
    counts = np.array([np.bincount(row, minlength=_BINS) for row in bins])
    grid = (np.arange(_BINS) + 0.5) / _BINS
    kernel = np.exp(-0.5 * (np.subtract.outer(grid, grid) / 0.02) ** 2)
    kernel /= kernel.sum(axis=1, keepdims=True)
    density = counts @ kernel * _BINS / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    if len(density) > _MOST_CURVES:
        order = np.argsort(np.abs(density - np.median(density, axis=0)).sum(axis=1))
        half = _MOST_CURVES // 2
        spread = np.linspace(0, len(order) - half - 1, half).astype(int)
        density = density[[*order[spread], *order[-half:]]]
    return np.stack(np.broadcast_arrays(grid, density), axis=-1)


def _measured(adata: AnnData, check: str, *columns: str) -> list[Array]:
    summary = qc_summary(adata)
    if not set(columns) <= set(adata.obs):
        why = summary.not_run.get(check, "its columns have been removed; run pp.qc again")
        raise ValueError(f"The {check} check has nothing to show: {why}.")
    return [floats(adata.obs[name]) for name in columns]


def _settings(adata: AnnData) -> dict[str, Any]:
    return [step for step in provenance.steps(adata) if step.name == "qc"][-1].arguments


def _along_samples(ax: Axes | None, adata: AnnData, ylabel: str) -> tuple[Axes, Array]:
    ax = prepare(ax, "Sample, in the data's order", ylabel)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax, np.arange(adata.n_obs) + 1.0


def _finish(ax: Axes, adata: AnnData, check: str, x: Array, y: Array, word: str = "failed") -> Axes:
    if (passed := adata.obs.get(f"qc_{check}_pass")) is not None:
        flag(ax, x, y, ~passed.astype(bool), word)
    legend(ax)
    return ax
