"""The report's figures: which to draw, what to say of each, and how to embed it."""

import base64
import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from pybrainmix import pl
from pybrainmix._core import container, provenance
from pybrainmix._core.messages import warn
from pybrainmix.pl._genome_wide import _GENOME_WIDE
from pybrainmix.pl._samples import groups_of
from pybrainmix.pl._selection import choose
from pybrainmix.tl._model.betas import sample_of_probes
from pybrainmix.tl._model.terms import factors
from pybrainmix.workflow.analysis import Analysis
from pybrainmix.workflow.arrays import is_mixed
from pybrainmix.workflow.command_scope import HARMLESS_IN_FIGURES
from pybrainmix.workflow.report.tables import ALPHA, unit
from pybrainmix.workflow.results import Results

_DPI = 150
_HALF, _WIDE = (4.9, 3.3), (10, 2.5)
_LEFT, _BELOW, _ABOVE, _EDGE = 0.7, 0.46, 0.26, 0.12
"""The margins, in inches."""
_MOST_EFFECTS = 5
_MOST_STRIPS = 16
_LABELS = 12
_WHOLE_ARRAY = 300_000


@dataclass(frozen=True)
class Plan:
    """A figure to be drawn by `draw(ax=...)`, at a size in inches."""

    section: str
    title: str
    caption: str
    draw: Callable[..., object]
    size: tuple[float, float] = _HALF


def all_figures(
    results: Results, top_sites: pd.DataFrame | None
) -> dict[str, list[tuple[Plan, str]]]:
    """Return each section's figures, with their images as base64 PNG."""
    plans = [*_quality(results), *_composition(results)]
    if results.sites is not None and top_sites is not None:
        plans += genome_wide(results.sites, top_sites, volcanoes=True)
    return drawn(plans)


def drawn(plans: list[Plan]) -> dict[str, list[tuple[Plan, str]]]:
    """Draw figures, by section. One that fails is a warning."""
    images = defaultdict(list)
    # The user's matplotlibrc may ask for LaTeX, or for fonts that are not there.
    with style.context(["default", {"font.size": 9.5}]):
        for plan in plans:
            try:
                image = _png(plan)
            except Exception as error:  # Hours of results are not to be lost over a picture.
                warn(f"The report lacks the figure {plan.title!r}: {error}")
            else:
                images[plan.section].append((plan, image))
    return images


def _png(plan: Plan) -> str:
    figure, (width, height) = Figure(plan.size, _DPI), plan.size
    canvas, file = FigureCanvasAgg(figure), io.BytesIO()
    # Matplotlib's own layout takes as long as the drawing, so only the unusual figures get it.
    figure.subplots_adjust(_LEFT / width, _BELOW / height, 1 - _EDGE / width, 1 - _ABOVE / height)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", HARMLESS_IN_FIGURES)
        plan.draw(ax=(ax := figure.add_subplot()))
        if plan.section == "composition" or len(figure.axes) > 1:
            figure.tight_layout(pad=0.4)
        else:
            ax.xaxis.set_label_coords(0.5, 0, offset_copy(ax.transAxes, figure, y=-0.27))
            ax.yaxis.set_label_coords(0, 0.5, offset_copy(ax.transAxes, figure, x=-0.5))
            if legend := ax.get_legend():
                above = legend.get_window_extent().height / _DPI + _EDGE
                figure.subplots_adjust(top=max(1 - max(above, _ABOVE) / height, 0.5))
        canvas.print_png(file)  # savefig would draw everything twice
    return base64.b64encode(file.getvalue()).decode()


def _quality(results: Results) -> Iterator[Plan]:
    screened, adata, analysis = results.screened, results.adata, results.analysis
    by = (analysis.sorted or _first_column(adata, analysis)[0]) if analysis else None
    by = by if by in screened.obs else None
    checks: list[tuple[str, Callable[..., object], str, str]] = [
        ("qc_median_meth", pl.intensities, "Intensity", "A failed array is dim."),
        (
            *("qc_conversion", pl.conversion, "Bisulfite conversion"),
            "Unconverted DNA reads as methylated.",
        ),
        (
            *("qc_y_signal" if "qc_y_signal" in screened.obs else "qc_x_unmethylated", pl.sex),
            *("Sex", "A sample in the other sex's cluster is mislabelled."),
        ),
        (
            *("qc_snp_other", pl.identity, "Identity"),
            "Samples of one donor should lie above the line, and no others.",
        ),
        (
            *("qc_pc1", partial(pl.components, color=by), "Principal components"),
            "Cell composition often drives these, so an outlier is not dropped."
            + " Each array has components of its own." * is_mixed(adata),
        ),
        ("qc_predicted_age", pl.age, "Age", "A sample far from the others' line may be swapped."),
    ]
    for column, draw, title, caption in checks:
        if column in screened.obs:
            yield Plan("quality", title, caption, partial(draw, screened))

    draw, caption = partial(pl.densities, screened), "A curve per sample, as the data came in."
    if provenance.normalisations(adata) != provenance.normalisations(screened):
        after = AnnData(sample_of_probes(container.betas(adata)))
        draw = partial(pl.densities, after, before=screened)
        caption = "A curve per sample. Normalising should bring them together."
    yield Plan("quality", "Beta densities", caption, draw)


def _composition(results: Results) -> Iterator[Plan]:
    adata, analysis = results.adata, results.analysis
    if analysis is None or analysis.sorted or "proportions" not in adata.obsm:
        return
    column, reference = _first_column(adata, analysis)
    options: dict[str, Any] = {"groupby": column, "reference": reference}
    caption = "A point per sample and cell type, not adjusted for covariates."
    draw = partial(pl.composition, adata, **options)
    groups = groups_of(adata, column, reference)
    strips = adata.obsm["proportions"].shape[1] * (0 if groups is None else len(groups.categories))
    size = (_WIDE[0], 3.8) if strips > _MOST_STRIPS else _HALF
    yield Plan("composition", "Proportions", caption, draw, size)
    if "cetygo" in adata.obs:
        caption = "How far each sample lies from its reconstruction by the panel."
        yield Plan("composition", "CETYGO", caption, partial(pl.cetygo, adata, **options))


def _first_column(adata: AnnData, analysis: Analysis) -> tuple[str | None, object]:
    """Return the column that the variable is or begins with, and its reference level."""
    column, reference = factors(adata, analysis.variable)[0].column, analysis.reference
    if column not in adata.obs:
        return None, None
    return column, reference.get(column) if isinstance(reference, Mapping) else reference


def genome_wide(sites: pd.DataFrame, top: pd.DataFrame, *, volcanoes: bool) -> Iterator[Plan]:
    """Plan the figures of the contrast and stratum that hold the strongest site."""
    if top.empty:
        return
    chosen = {key: top[key].iloc[0] for key in ("contrast", "stratum") if key in top}
    keep, _ = choose(sites, chosen)
    sites = sites if keep.all() else sites[keep]
    within = f", {chosen['stratum']}" if "stratum" in chosen else ""
    others = " The other tests are in sites.csv.gz." * (not keep.all())
    caption = f"Most tests should follow the diagonal, and λ be near 1.{others}"
    yield Plan("sites", f"QQ plot, {chosen['contrast']}{within}", caption, partial(pl.qq, sites))
    present = list(sites["cell_type"].unique())
    first = [name for name in dict.fromkeys([*top["cell_type"], *present]) if name in present]
    cell_types = [name for name in present if name in first[:_MOST_EFFECTS]]
    for name in cell_types * volcanoes:
        caption = f"An effect is a difference in {unit(sites)}."
        yield Plan("sites", f"Effects in {name}{within}", caption, partial(pl.volcano, sites, name))
    if "pos" in sites and sites["pos"].notna().any():
        shown = _thinned(sites)
        # Without genes of its own, the figure would download some.
        labels = _LABELS * ("nearest_gene" in sites or "gene" in sites)
        for name in cell_types:
            draw = partial(pl.manhattan, shown, name, labels=labels)
            yield Plan("genome", f"Along the genome in {name}{within}", "", draw, _WIDE)


def _thinned(sites: pd.DataFrame) -> pd.DataFrame:
    """Keep a sixth of the weak tests of a whole array. They fill a Manhattan plot's floor."""
    # Where the array has no threshold of its own, the plot counts the tests.
    if sites.attrs.get("array") not in _GENOME_WIDE or len(sites) < _WHOLE_ARRAY:
        return sites
    is_strong = (sites["p_value"] < 0.05) | (sites["fdr"] < ALPHA)
    return sites[is_strong | (np.random.default_rng(0).random(len(sites)) < 1 / 6)]
