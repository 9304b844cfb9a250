"""`pybrainmix enrich`: gene sets and brain enhancers among the hits in a folder of results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from pybrainmix import tl
from pybrainmix._core.messages import listing, log, message_of, option, reading, warn
from pybrainmix.io._tracks import ENHANCER_BUILD
from pybrainmix.tl._biology.genome_line import require_build, stated_build
from pybrainmix.tl._biology.hits import KEYS
from pybrainmix.workflow import biology
from pybrainmix.workflow.command_scope import running
from pybrainmix.workflow.folder import QC_FILES, result_folder
from pybrainmix.workflow.outputs import write_csv
from pybrainmix.workflow.report.enrichment import write_report

FILES = "report.html", "pathways.csv", "enhancers.csv"
_LABELS = dict.fromkeys([*KEYS, "chrom", "genome_build"], pa.dictionary(pa.int32(), pa.string()))
_TYPES = {
    **_LABELS,
    "probe": pa.string(),
    **dict.fromkeys(["pos", "start", "end"], pa.int64()),
    **dict.fromkeys(["p_value", "fdr", "fdr_site", "p_shared", "p_joint", "fwer"], pa.float64()),
}


@dataclass(frozen=True)
class Question:
    """The options of `enrich`."""

    gene_sets: Sequence[str] = field(default_factory=lambda: ["go"])
    hits: Literal["sites", "regions"] = "sites"
    fdr: float = 0.05
    genes: Path | None = None
    genome_build: str | None = None
    manifest: str | None = None
    encoding: str = "utf-8"


def enrich(results: Path, out: Path, asked: Question, *, force: bool = False) -> None:
    """Test the hits that `run` or `meta` left in `results`, and write the tables and a report."""
    if not 0 < asked.fdr < 1:
        raise ValueError(option("fdr") + f" must lie between 0 and 1, but is {asked.fdr}.")
    if any((out / name).exists() for name in ("sites.csv.gz", *QC_FILES) if name not in FILES):
        raise FileExistsError(
            f"{out} holds other results. Pass " + option("out", str(out / "enrichment")) + "."
        )
    with running() as said, result_folder(out, FILES, force, keep=[results]) as draft:
        sites, chosen = _hits(results, asked)
        if sites.empty:
            warn(f"No {asked.hits[:-1]} is significant at {asked.fdr:g}, so nothing is tested.")
            pathways, enhancers = biology.no_pathways(sites), None
            pathways.insert(pathways.columns.get_loc("gene_set"), "collection", "")
        else:
            pathways, enhancers = _pathways(sites, chosen, asked), _enhancers(sites, chosen, asked)
        for name, table in (("pathways.csv", pathways), ("enhancers.csv", enhancers)):
            if table is not None:
                with draft.file(name) as path:
                    write_csv(table, path)
        limit = "an FWER of at most" if asked.hits == "regions" else "an FDR below"
        hits = f"{asked.hits} with {limit} {asked.fdr:g}"
        with draft.file("report.html") as path:
            write_report(results.resolve().name, hits, pathways, enhancers, said, path)
    log.info("The results are in %s. Start with report.html.", out)


def _hits(results: Path, asked: Question) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the sites of the analyses that have hits, and the options that choose the hits."""
    sites = _read(results, "sites.csv.gz", ["probe", "cell_type", "p_value", "fdr"])
    if "pos" not in sites:
        raise ValueError(
            f"The sites in {results} have no positions. Make them anew with " + option("manifest")
        )
    if not (asked.genes or asked.genome_build or biology.lie_on_a_real_array(sites)):
        raise ValueError(
            f"{biology.INVENTED} If they are real, say so with "
            + (option("genome_build") + ", or pass " + option("genes") + ".")
        )
    if asked.hits == "sites":
        return biology.with_hits(sites, asked.fdr), {"fdr": asked.fdr}
    regions = _read(results, "regions.csv", ["cell_type", "chrom", "start", "end", "fwer"])
    regions = regions[regions["fwer"] <= asked.fdr].filter([*KEYS, "chrom", "start", "end"])
    keys = [name for name in KEYS if name in sites and name in regions]
    has_hits = pd.MultiIndex.from_frame(sites[keys]).isin(pd.MultiIndex.from_frame(regions[keys]))
    return sites[has_hits], {"regions": regions}


def _read(folder: Path, name: str, needed: list[str]) -> pd.DataFrame:
    """Read the columns that enrichment uses. Labels stay text, even "NA" or "01"."""
    if not (path := folder / name).is_file():
        raise FileNotFoundError(f"Found no {name} in {folder}. Give a folder from run or meta.")
    with reading(path):
        header = pd.read_csv(path, nrows=0).columns
        wanted = [name for name in _TYPES if name in header]
        how = arrow_csv.ConvertOptions(
            column_types=_TYPES, include_columns=wanted, null_values=[""], strings_can_be_null=True
        )
        parsing = arrow_csv.ParseOptions(newlines_in_values=True)
        table = arrow_csv.read_csv(path, parse_options=parsing, convert_options=how).to_pandas()
    if lacking := [name for name in needed if name not in table]:
        raise ValueError(
            f"{path} lacks the column {listing(lacking)}. It must be as run or meta wrote it, with "
            "commas between the columns and their names in the first row."
        )
    return table


def _pathways(sites: pd.DataFrame, chosen: dict[str, Any], asked: Question) -> pd.DataFrame:
    how = {"genes": asked.genes, "genome_build": asked.genome_build, "encoding": asked.encoding}
    tables = []
    for source in dict.fromkeys(asked.gene_sets):
        table = tl.enrich(sites, source, **chosen, **how)  # type: ignore[arg-type]
        name = Path(source).name if Path(source).is_file() else source.lower()
        table.insert(table.columns.get_loc("gene_set"), "collection", name)
        log.info("%s: %d sets have an FDR below 0.05.", name, (table["fdr"] < 0.05).sum())
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _enhancers(sites: pd.DataFrame, chosen: dict[str, Any], asked: Question) -> pd.DataFrame | None:
    if asked.manifest:
        return tl.enrich_enhancers(sites, manifest=asked.manifest, **chosen)
    if asked.genes and not biology.lie_on_a_real_array(sites):
        return None
    try:
        if (build := require_build(stated_build(sites), asked.genome_build)) == ENHANCER_BUILD:
            return tl.enrich_enhancers(sites, genome_build=build, **chosen)
    except (OSError, ValueError) as error:
        warn("The results lack the enhancers. " + message_of(error))
        return None
    log.info(
        f"The enhancers are {ENHANCER_BUILD} and the positions {build}. To test them, pass "
        + (option("manifest") + f" with Illumina's {ENHANCER_BUILD} file for the array.")
    )
    return None
