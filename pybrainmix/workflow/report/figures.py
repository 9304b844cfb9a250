"""The report's figures: which to draw, what to say of each, and how to embed it."""

import base64
import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib as mpl
import pandas as pd
from anndata import AnnData
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pybrainmix import pl
from pybrainmix._core import container, provenance
from pybrainmix._core.messages import warn
from pybrainmix.pl._samples import groups_of
from pybrainmix.tl._betas import sample_of_probes
from pybrainmix.workflow.report.tables import ALPHA, place
from pybrainmix.workflow.results import Results

_DPI = 150
_HALF, _WIDE = (4.9, 3.3), (10, 2.5)
_MOST_EFFECTS = 5
_MOST_STRIPS = 16


@dataclass(frozen=True)
class Plan:
    """A figure to be drawn by `draw(ax=...)`, at a size in inches."""

    section: str
    title: str
    caption: str
    draw: Callable[..., object]
    size: tuple[float, float] = _HALF


def all_figures(
    results: Results, top_sites: pd.DataFrame | None, top_regions: pd.DataFrame | None
) -> dict[str, list[tuple[Plan, str]]]:
    """Return each section's figures, with their images as base64 PNG."""
    plans = [*_quality(results), *_composition(results)]
    if results.sites is not None and top_sites is not None and len(top_sites):
        plans += _genome_wide(results.sites, top_sites)
        plans += _loci(results, top_sites, top_regions)
    drawn = defaultdict(list)
    # The user's matplotlibrc may ask for LaTeX, or for fonts that are not there.
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams["font.size"] = 9.5
        for plan in plans:
            try:
                image = _png(plan)
            except Exception as error:  # Hours of results are not to be lost over a picture.
                warn(f"The report lacks the figure {plan.title!r}: {error}")
            else:
                drawn[plan.section].append((plan, image))
    return drawn


def _png(plan: Plan) -> str:
    figure = Figure(plan.size, _DPI, layout="constrained")
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph |Matplotlib currently does not|constrained_layout")
        plan.draw(ax=figure.add_subplot())
        FigureCanvasAgg(figure).print_png(file)  # savefig would draw everything twice
    return base64.b64encode(file.getvalue()).decode()


def _quality(results: Results) -> Iterator[Plan]:
    screened, adata, analysis = results.screened, results.adata, results.analysis
    by = analysis.variable if analysis and analysis.variable in screened.obs else None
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
            "Cell composition often drives these, so an outlier is not dropped.",
        ),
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
    if analysis is None or "proportions" not in adata.obsm:
        return
    options: dict[str, Any] = {"groupby": analysis.variable, "reference": analysis.reference}
    caption = "A point per sample and cell type, not adjusted for covariates."
    draw = partial(pl.composition, adata, **options)
    groups = groups_of(adata, analysis.variable, analysis.reference)
    strips = adata.obsm["proportions"].shape[1] * (0 if groups is None else len(groups.categories))
    size = (_WIDE[0], 3.8) if strips > _MOST_STRIPS else _HALF
    yield Plan("composition", "Proportions", caption, draw, size)
    if "cetygo" in adata.obs:
        caption = "How far each sample lies from its reconstruction by the panel."
        yield Plan("composition", "CETYGO", caption, partial(pl.cetygo, adata, **options))


def _genome_wide(sites: pd.DataFrame, top: pd.DataFrame) -> Iterator[Plan]:
    """Plan the figures of the contrast that holds the strongest site."""
    contrast = top["contrast"].iloc[0]
    tested = sites.attrs["inflation"]
    others = " The other contrasts are in sites.csv.gz." * (len(tested) > 1)
    caption = f"Most tests should follow the diagonal, and λ be near 1.{others}"
    yield Plan("sites", f"QQ plot, {contrast}", caption, partial(pl.qq, sites, contrast=contrast))
    cell_types = list(dict.fromkeys([*top["cell_type"], *tested[contrast]]))[:_MOST_EFFECTS]
    cell_types = [name for name in tested[contrast] if name in cell_types]
    for name in cell_types:
        draw = partial(pl.volcano, sites, name, contrast=contrast)
        yield Plan("sites", f"Effects in {name}", "An effect is a difference in beta.", draw)
    if {"chrom", "pos"} <= set(sites):
        for name in cell_types:
            draw = partial(pl.manhattan, sites, name, contrast=contrast)
            yield Plan("genome", f"Along the genome in {name}", "", draw, _WIDE)


def _loci(results: Results, sites: pd.DataFrame, regions: pd.DataFrame | None) -> Iterator[Plan]:
    """Plan the strongest site, and the strongest regions of two cell types."""
    assert results.analysis
    adata, analysis = results.adata, results.analysis
    options: dict[str, Any] = {
        "variable": analysis.variable,
        "covariates": [*analysis.covariates, *analysis.technical],
        **{name: analysis.design[name] for name in ("model", "cell_types", "reference")},
    }
    specific = analysis.model == "M2"

    site = sites.iloc[0]
    caption = "Not significant. " * bool(site["fdr"] >= ALPHA)
    caption += "At a proportion of 1, the least-squares lines give that type's betas." * specific
    draw = partial(pl.site, adata, site["probe"], **site[["cell_type", "contrast"]], **options)
    yield Plan("sites", f"The strongest site, {site['probe']}", caption, draw)

    if regions is None:
        return
    leading = (regions["fwer"] <= ALPHA) & ~regions["cell_type"].duplicated()
    size = _HALF[0], 2.4 + len(regions["cell_type"].cat.categories) * 0.9
    for _, row in pd.concat([regions[leading], regions[~leading]]).head(2).iterrows():
        caption = "Not significant. " * bool(row["fwer"] > ALPHA)
        caption += "The region is shaded. Bulk is as measured"
        caption += "; cell types are fitted by least squares." if specific else "."
        draw = partial(pl.region, adata, row, **options)
        yield Plan("regions", f"{place(row)} in {row['cell_type']}", caption, draw, size)
