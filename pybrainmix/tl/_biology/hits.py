"""The probes that each analysis in a table tested, and those of them that count as hits."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pybrainmix._core.messages import listing, log, option, warn
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix._stats.intervals import covered
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix.tl._biology.genome_line import Line, stated_build

KEYS = "stratum", "cell_type", "contrast"
_CLUSTER_GAP = 500


@dataclass(frozen=True)
class Hits:
    """The tested rows of one cell type and contrast that lie on a line, in its order."""

    rows: Array
    pos: Array
    is_hit: Array

    def clusters(self) -> Array:
        """Number the runs of probes that lie within 500 bases of each other."""
        return np.cumsum(np.diff(self.pos, prepend=0) > _CLUSTER_GAP)


def chosen_rows(
    sites: pd.DataFrame,
    selected: Collection[str] | None,
    regions: pd.DataFrame | None,
    fdr: float,
) -> Array:
    """Tell which rows of a table of sites are hits."""
    if "pos" not in sites and {"start", "end"} <= set(sites):
        raise ValueError(
            "The background is the probes tested, which a table of regions does not list. "
            "Pass the table of sites first, and this one as regions=."
        )
    if not 0 < fdr <= 1:
        raise ValueError(option("fdr") + f" must lie above 0 and at most at 1, but is {fdr}.")
    if selected is not None and regions is not None:
        raise ValueError("Pass either selected= or regions=, not both.")
    if selected is not None:
        return _named(sites, selected)
    if regions is not None:
        return _in_regions(sites, regions, fdr)
    if "fdr" not in sites:
        raise ValueError("The table has no column fdr. Name the hits with selected=.")
    return sites["fdr"].to_numpy(float, na_value=np.nan) < fdr


def probe_names(sites: pd.DataFrame) -> pd.Index:
    """Return the column `probe`, or else the index."""
    return pd.Index(sites.get("probe", sites.index))


def _named(sites: pd.DataFrame, selected: Collection[str]) -> Array:
    if isinstance(selected, pd.DataFrame):
        raise ValueError("selected= takes the names of probes. Pass regions as regions=.")
    names = pd.Index([selected] if isinstance(selected, str) else list(selected))
    probes = probe_names(sites)
    is_hit = probes.isin(names)
    if len(absent := names.difference(probes[is_hit], sort=False)):
        if not is_hit.any():
            raise ValueError(f"None of the selected probes is in the table: {listing(absent, 3)}.")
        warn(f"These selected probes are not in the table, and are left out: {listing(absent, 3)}.")
    return is_hit


def _in_regions(sites: pd.DataFrame, regions: pd.DataFrame, fdr: float) -> Array:
    """Mark the probes in each analysis's own significant regions."""
    builds = stated_build(sites), stated_build(regions)
    if len(set(builds) - {UNKNOWN}) > 1:
        raise ValueError("The sites are {}, but the regions are {}.".format(*builds))
    keys = [key for key in KEYS if key in sites and key in regions]
    for key in keys:
        if len(regions) and not regions[key].isin(sites[key].unique()).any():
            raise ValueError(
                f"The regions have the {key} {listing(regions[key].unique())}, and the sites "
                f"{listing(sites[key].unique())}. Take both from the same model."
            )
    if rate := next((name for name in ("fdr", "fwer") if name in regions), None):
        regions = regions[(regions[rate] < fdr) | (fdr == 1)]
    line, is_hit = Line.of(regions), np.zeros(len(sites), bool)
    own = {tuple(labels.values()): rows for labels, rows in _groups(regions, keys)}
    for labels, rows in _groups(sites, keys):
        if (members := own.get(tuple(labels.values()))) is not None:
            placed, pos, _ = line.spans(sites.filter(["chrom", "pos"]).iloc[rows])
            is_hit[rows[placed]] = covered(pos, *line.spans(regions.iloc[members])[1:])
    return is_hit


def analysis_numbers(table: pd.DataFrame, keys: list[str]) -> Array:
    """Give the rows that share these labels one number."""
    numbers = np.zeros(len(table), np.int64)
    for key in keys:
        labels = table[key].astype("category").array
        numbers = numbers * (len(labels.categories) + 1) + labels.codes + 1
    return numbers


def _groups(table: pd.DataFrame, keys: list[str]) -> Iterator[tuple[dict[str, object], Array]]:
    numbers = analysis_numbers(table, keys)
    for number in pd.unique(numbers):
        rows = np.flatnonzero(numbers == number)
        yield {key: table[key].iloc[rows[0]] for key in keys}, rows


def each_analysis(
    sites: pd.DataFrame, is_hit: Array, line: Line, test: Callable[[Hits], pd.DataFrame]
) -> pd.DataFrame:
    """Test each cell type and contrast, and stack the results, each sorted and with its own FDR."""
    tested = sites["p_value"].notna().to_numpy() if "p_value" in sites else np.ones_like(is_hit)
    places, tables = sites.filter(["chrom", "pos"]), []
    for labels, rows in _groups(sites, keys := [key for key in KEYS if key in sites]):
        rows = rows[tested[rows]]
        placed, pos, _ = line.spans(places.iloc[rows])
        if not len(rows := rows[placed]):
            continue
        hits = Hits(rows, pos, is_hit[rows])
        name = ", ".join(map(str, labels.values())) or "The table"
        log.info(f"%s: {hits.is_hit.sum():,} of {len(rows):,} probes are hits.", name)
        if hits.is_hit.all():
            raise ValueError(
                f"{name}: every probe is a hit, so there is nothing to compare the hits with. "
                "Pass the whole table of sites, with all the probes that were tested."
            )
        table = test(hits).sort_values("p_value", kind="stable")
        rates = benjamini_hochberg(table["p_value"].to_numpy())
        table.insert(table.columns.get_loc("p_value") + 1, "fdr", rates)
        tables.append(table.assign(**labels)[[*keys, *table]])
    if not tables:
        raise ValueError("The table holds no tested probe with a position on a chromosome.")
    result = pd.concat(tables, ignore_index=True)
    return result.astype({key: sites[key].dtype for key in keys})
