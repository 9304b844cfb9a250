"""A small figure for each of the top sites and regions: the data behind the result."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybrainmix._core import container, obs
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import warn
from pybrainmix._stats import Array
from pybrainmix.io import _tracks
from pybrainmix.pl._colors import GREY, INK, ISLAND, cell_type_colors
from pybrainmix.pl._comparison import Comparison, along_proportion
from pybrainmix.tl._biology.genome_line import Line
from pybrainmix.tl._model.composition import composition
from pybrainmix.tl._model.samples import sample_data
from pybrainmix.workflow import strata
from pybrainmix.workflow.effects import Tested
from pybrainmix.workflow.report.sketch import LEFT, LINE, Label, Panel, Sketch, shortened, span
from pybrainmix.workflow.report.tables import about_hits

_FLANK = 1000
_MOST_POINTS = 400
_MOST_GENES = 2
_LEAST_RANGE = 0.05


@dataclass(frozen=True)
class _Behind:
    """The samples of one stratum and contrast, at the probes that any figure shows."""

    sides: Comparison
    betas: Array
    weights: pd.DataFrame | None
    fitted: Array | None
    """Sides × cell types × probes, if there are proportions and least squares can fit them."""

    def colors(self, cell_type: str) -> list[str]:
        types = [cell_type] if self.weights is None else [*self.weights, cell_type]
        return self.sides.colors(cell_type_colors(types)[cell_type])


def of_hits(
    tested: Tested, sites: pd.DataFrame, regions: pd.DataFrame | None
) -> dict[str, list[Sketch]]:
    """Draw every row of the two tables. A failure costs these figures, and nothing else."""
    try:
        return _of_hits(tested, sites, regions)
    except Exception as error:  # Hours of results are not to be lost over a picture.
        warn(f"The report lacks the figures of the top hits: {error}")
        return {"site": [], "region": []}


def _of_hits(
    tested: Tested, sites: pd.DataFrame, regions: pd.DataFrame | None
) -> dict[str, list[Sketch]]:
    var = tested.adata.var
    at_sites = np.flatnonzero(var.index.isin(sites["probe"]))
    at_sites = at_sites[var.index[at_sites].get_indexer(sites["probe"])]
    at_regions = [] if regions is None or regions.empty else _probes_near(var, regions)
    columns = np.unique(np.concatenate([at_sites, *at_regions]))
    drawn: dict[str, list[Sketch]] = {"site": [], "region": []}
    if not len(columns):
        return drawn
    betas, known = blocks.take_probes(container.betas(tested.adata), columns), {}

    def each(top: pd.DataFrame, kind: str) -> Iterator[tuple[Sketch, Any, _Behind]]:
        for about, hit in zip(about_hits(top, kind), top.to_dict("records"), strict=True):
            key = hit.get("stratum"), tested.analysis.sorted and hit["cell_type"], hit["contrast"]
            if key not in known:
                known[key] = _behind(tested, hit, betas)
            drawn[kind].append(sketch := Sketch(*about))
            yield sketch, hit, known[key]

    for (sketch, hit, behind), column in zip(each(sites, "site"), at_sites, strict=True):
        _site(sketch, behind, hit["cell_type"], columns.searchsorted(column))
    if regions is not None and at_regions:
        build, is_annotated = regions.attrs.get("genome_build", ""), tested.biology.is_annotated
        tracks = [
            _columns(track(build)) for track in (_tracks.genes, _tracks.islands) if is_annotated
        ]
        for (sketch, hit, behind), near in zip(each(regions, "region"), at_regions, strict=True):
            pos = var["pos"].iloc[near].to_numpy(float)
            panel = _region(sketch, behind, hit, columns.searchsorted(near), pos)
            if tracks:
                _features(panel, hit["chrom"], *tracks)
            panel.x_axis(f"Position on {hit['chrom']}")
    return drawn


def _probes_near(var: pd.DataFrame, regions: pd.DataFrame) -> list[Array]:
    """Return, for each region, the columns of the probes in and beside it, in order."""
    line = Line.of(regions)
    # Few probes have a position within reach of a region, on whichever chromosome.
    low, high = (np.sort(regions[name].to_numpy(float)) for name in ("start", "end"))
    pos = var["pos"].to_numpy(float, na_value=np.nan)
    near = np.flatnonzero(low.searchsorted(pos + _FLANK, "right") > high.searchsorted(pos - _FLANK))
    columns, pos, _ = line.spans(var.iloc[near])
    columns = near[columns]
    rows, start, end = line.spans(regions)
    first, last = pos.searchsorted(start - _FLANK), pos.searchsorted(end + _FLANK, "right")
    return [columns[first[i] : last[i]] for i in np.argsort(rows)]


def _behind(tested: Tested, hit: dict[str, Any], betas: Array) -> _Behind:
    adata, analysis = tested.adata, tested.analysis
    rows = np.ones(adata.n_obs, bool)
    for name in analysis.strata:
        rows &= obs.groups(adata, name) == hit["stratum" if name == analysis.by else "cell_type"]
    samples, reference = sample_data(adata, np.flatnonzero(rows)), analysis.reference
    if reference is None:
        reference = strata.described(tested.sites.attrs)[hit.get("stratum")]["reference"]
    terms = [*analysis.covariates, *analysis.technical] * (analysis.model != "M1")
    sides = Comparison.of(
        samples, analysis.variable, strata.varying(samples, terms), hit["contrast"], reference
    )
    weights = fitted = None
    if analysis.model != "M1":
        weights = composition(samples, analysis.cell_types)
        with suppress(ValueError):
            fitted = sides.fitted(betas[rows], weights, analysis.model == "M2")
    return _Behind(sides, betas[rows], weights, fitted)


def _site(sketch: Sketch, behind: _Behind, cell_type: str, column: int) -> None:
    """Draw the betas against a type's proportion or, without proportions, against the variable."""
    sides, weights, y = behind.sides, behind.weights, behind.betas[:, column]
    colors, members = behind.colors(cell_type), sides.members
    step = -(-sum(rows.sum() for rows in members) // _MOST_POINTS)
    sketch.caption += f" One sample in {step} is drawn." * int(step > 1)
    shown, ends, named = y[np.any(members, axis=0)], np.empty((0, 2)), None
    title, values = sides.variable.name, sides.variable.values
    if weights is not None:
        name = weights.columns[0] if cell_type == "bulk" else cell_type
        x, xlim, title = weights[name].to_numpy(), (0.0, 1.0), f"Proportion of {name}"
        if behind.fitted is not None:
            ends = np.column_stack(along_proportion(behind.fitted[..., column], weights, name))
    elif values.shape[1] == 1 and len(np.unique(values)) > len(members):
        x, xlim = values[:, 0], span(values, 0)
    else:
        x = np.argmax(members, axis=0) + np.random.default_rng(0).uniform(-0.22, 0.22, len(y))
        xlim, letters = (-0.6, len(members) - 0.4), max(42 // len(members), 3)
        names = [each.removeprefix(f"{title} ") for each in sides.labels]
        named = {float(i): shortened(each, letters) for i, each in enumerate(names)}

    if named is None:
        sketch.legend(sides.labels, colors)
    sketch.line_of_text("Beta", LEFT, "start")
    ylim = span([*shown, *ends.clip(0, 1).ravel()], _LEAST_RANGE)
    panel = sketch.panel(140, xlim, ylim)
    for i, (rows, color) in enumerate(zip(members, colors, strict=True)):
        panel.dots(x[rows][::step], y[rows][::step], color, 5 if len(shown) < 150 else 3.5, 0.7)
        if len(ends):
            whole = np.linspace(0, 1, 11)
            line = np.interp(whole, [0, 1], ends[i])
            inside = (ylim[0] <= line) & (line <= ylim[1])
            panel.line(whole[inside], line[inside], color, 1.4, 1, "dotted")
            seen = np.array([x[rows].min(), x[rows].max()])
            panel.line(seen, np.interp(seen, [0, 1], ends[i]), color, 2)
        elif named and np.isfinite(y[rows]).any():
            panel.line([i - 0.32, i + 0.32], np.nanmedian(y[rows]), INK, 2)
    panel.y_axis()
    panel.x_axis(title, named)


def _region(
    sketch: Sketch, behind: _Behind, hit: dict[str, Any], columns: Array, pos: Array
) -> Panel:
    """Draw each side's mean betas along the genome and, under M2, those of the hit's type."""
    sides, cell_type = behind.sides, hit["cell_type"]
    betas = np.ma.masked_invalid(behind.betas[:, columns])
    tracks = {"Mean beta": np.array([betas[rows].mean(0).filled(np.nan) for rows in sides.members])}
    if behind.fitted is not None and behind.weights is not None and cell_type != "bulk":
        own = behind.fitted[:, behind.weights.columns.get_loc(cell_type)]
        tracks[f"Beta fitted in {cell_type}"] = own[:, columns].clip(0, 1)
    colors = behind.colors(cell_type)
    sketch.legend(sides.labels, colors)
    for title, curves in tracks.items():
        sketch.line_of_text(title, LEFT, "start")
        panel = sketch.panel(140 / len(tracks), span(pos, 100), span(curves, _LEAST_RANGE))
        panel.shade(hit["start"], hit["end"])
        for curve, color in zip(curves, colors, strict=True):
            panel.line(pos, curve, color, 1.4)
            panel.dots(pos, curve, color, 4.5)
        panel.y_axis()
    return panel


def _columns(table: pd.DataFrame) -> dict[str, Array]:
    return {str(name): values.to_numpy() for name, values in table.items()}


def _features(above: Panel, chrom: str, genes: dict[str, Array], islands: dict[str, Array]) -> None:
    """Add a row for the CpG islands in view, and one for each of the first genes."""
    sketch, (left, right) = above.sketch, above.xlim

    def in_view(track: dict[str, Array]) -> Array:
        found = np.flatnonzero((track["start"] <= right) & (track["end"] >= left))
        return found[track["chrom"][found] == chrom]

    def ends(track: dict[str, Array], found: Array | int) -> Array:
        return np.column_stack([track["start"][found], track["end"][found]])

    rows = [("CpG island", ISLAND, ends(islands, shown))] if len(shown := in_view(islands)) else []
    for i in sorted(in_view(genes), key=lambda i: not genes["preferred"][i])[:_MOST_GENES]:
        name = f"{genes['name'][i]} →" if genes["strand"][i] > 0 else f"← {genes['name'][i]}"
        rows.append((name, GREY, ends(genes, i)))
    for name, color, stretches in rows:
        panel = sketch.panel(LINE + 7, above.xlim, (0, 1))
        for stretch in stretches.clip(left, right):
            panel.line(stretch, 0.2, color, 3)
        middle = np.clip(panel.x(stretch.mean()), LEFT + 30, panel.across[1] - 30)
        sketch.labels.append(Label(name, middle, sketch.height - 8))
