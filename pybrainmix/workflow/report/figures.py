"""The report's figures: which to draw, what to say of each, and how to embed it."""

import base64
import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pybrainmix import pl
from pybrainmix._core import container, obs, provenance
from pybrainmix._core.messages import warn
from pybrainmix._stats import Array
from pybrainmix.pl._samples import groups_of
from pybrainmix.tl._betas import sample_of_probes
from pybrainmix.tl._terms import factors
from pybrainmix.workflow import strata
from pybrainmix.workflow.analysis import Analysis
from pybrainmix.workflow.effects import Tested, part
from pybrainmix.workflow.report.tables import ALPHA, place, unit
from pybrainmix.workflow.results import Results

_DPI = 150
_HALF, _WIDE = (4.9, 3.3), (10, 2.5)
_MOST_EFFECTS = 5
_MOST_STRIPS = 16
_FLANK = 1000
_LABELS = 12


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
    if results.tested and top_sites is not None and len(top_sites):
        genes = results.tested.biology.is_annotated
        plans += _genome_wide(results.tested.sites, top_sites, genes)
        plans += _loci(results.tested, top_sites, top_regions, genes)
    return drawn(plans)


def drawn(plans: list[Plan]) -> dict[str, list[tuple[Plan, str]]]:
    """Draw figures, by section. One that fails is a warning."""
    images = defaultdict(list)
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
                images[plan.section].append((plan, image))
    return images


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
            "Cell composition often drives these, so an outlier is not dropped.",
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


def _genome_wide(sites: pd.DataFrame, top: pd.DataFrame, genes: bool) -> Iterator[Plan]:
    """Plan the figures of the contrast and stratum that hold the strongest site."""
    contrast, level = top["contrast"].iloc[0], top.iloc[0].get("stratum")
    tested = strata.described(sites.attrs)[level]["inflation"]
    within = "" if level is None else f", {level}"
    if level is not None:
        sites = sites[sites["stratum"] == level]
    others = " The other tests are in sites.csv.gz." * (len(tested) > 1 or level is not None)
    caption = f"Most tests should follow the diagonal, and λ be near 1.{others}"
    draw = partial(pl.qq, sites, contrast=contrast)
    yield Plan("sites", f"QQ plot, {contrast}{within}", caption, draw)
    cell_types = list(dict.fromkeys([*top["cell_type"], *tested[contrast]]))[:_MOST_EFFECTS]
    cell_types = [name for name in tested[contrast] if name in cell_types]
    for name in cell_types:
        draw = partial(pl.volcano, sites, name, contrast=contrast)
        yield Plan(
            "sites",
            f"Effects in {name}{within}",
            f"An effect is a difference in {unit(sites)}.",
            draw,
        )
    if {"chrom", "pos"} <= set(sites):
        for name in cell_types:
            draw = partial(pl.manhattan, sites, name, contrast=contrast, labels=_LABELS * genes)
            yield Plan("genome", f"Along the genome in {name}{within}", "", draw, _WIDE)


def _loci(
    tested: Tested, sites: pd.DataFrame, regions: pd.DataFrame | None, genes: bool
) -> Iterator[Plan]:
    """Plan the strongest site, and the strongest regions of two cell types."""
    specific = tested.analysis.model == "M2"
    site = sites.iloc[0]
    caption = f"Not significant{' in this cell type' * specific}. " * bool(site["fdr"] >= ALPHA)
    caption += "At a proportion of 1, the least-squares lines give that type's betas." * specific
    adata, options = _behind(tested, site, tested.adata.var_names == site["probe"])
    draw = partial(pl.site, adata, site["probe"], cell_type=site["cell_type"], **options)
    where = f", in {strata.named(sites).iloc[0]}" * bool(tested.analysis.strata)
    yield Plan("sites", f"The strongest site, {site['probe']}{where}", caption, draw)

    if regions is None:
        return
    regions = regions.assign(where=strata.named(regions))
    leading = (regions["fwer"] <= ALPHA) & ~regions["where"].duplicated()
    tracks = len(regions["cell_type"].cat.categories) if specific else 1
    for _, row in pd.concat([regions[leading], regions[~leading]]).head(2).iterrows():
        caption = "Not significant. " * bool(row["fwer"] > ALPHA)
        caption += (
            "The region is shaded. Bulk is as measured" if specific else "The region is shaded"
        )
        caption += "; cell types are fitted by least squares." if specific else "."
        pos = tested.adata.var["pos"].to_numpy(float, na_value=np.nan)
        near = (row["start"] - _FLANK <= pos) & (pos <= row["end"] + _FLANK)
        adata, options = _behind(tested, row, near)
        draw = partial(pl.region, adata, row, flank=_FLANK, genes=genes, **options)
        size = _HALF[0], 2.4 + tracks * 0.9 + 0.5 * genes
        yield Plan("regions", f"{place(row)} in {row['where']}", caption, draw, size)


def _behind(tested: Tested, hit: pd.Series, probes: Array) -> tuple[AnnData, dict[str, Any]]:
    """Return the samples of a hit's stratum at some probes, and the options that draw it."""
    adata, analysis = tested.adata, tested.analysis
    samples = np.ones(adata.n_obs, bool)
    for name in analysis.strata:
        samples &= obs.groups(adata, name) == hit["stratum" if name == analysis.by else "cell_type"]
    adata = part(adata, samples, probes)
    reference = strata.described(tested.sites.attrs)[hit.get("stratum")]["reference"]
    return adata, {
        "variable": analysis.variable,
        "contrast": hit["contrast"],
        "reference": reference if analysis.reference is None else analysis.reference,
        "covariates": strata.varying(adata, [*analysis.covariates, *analysis.technical]),
        "model": analysis.model,
        "cell_types": analysis.cell_types,
    }
