"""From hits to genes and pathways. What cannot be had is named, and costs no other result."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import tl
from pybrainmix._core.downloads import one_attempt
from pybrainmix._core.messages import log, message_of, option, warn
from pybrainmix._stats import Array
from pybrainmix.io._tracks import BUILDS
from pybrainmix.tl._biology.genome_line import stated_build
from pybrainmix.tl._biology.hits import KEYS, analysis_numbers
from pybrainmix.tl._model.attribution import CALLED_AT
from pybrainmix.workflow.masking import has_illumina_names

ANY_TYPE = "any cell type"
"""Under M2, the `cell_type` of the sites that changed, whether or not a type can be named."""
INVENTED = "The probes are not those of an Illumina array, so their positions may be invented."
_OF_A_SET = "gene_set", "n_genes", "n_hits", "n_loci", "expected", "fold", "p_value", "fdr", "genes"


@dataclass(frozen=True)
class Biology:
    """What is known of the hits beyond their positions."""

    is_annotated: bool = False
    pathways: pd.DataFrame | None = None
    """GO's biological processes, in each analysis that has hits."""
    missing: str = ""
    """Why the genes, or else the pathways, are lacking."""


def interpret(
    sites: pd.DataFrame, regions: pd.DataFrame | None, *, is_real: bool, asks_for: str = "manifest"
) -> Biology:
    """Annotate the tables in place, and test GO's sets among the significant sites."""
    biology = name_genes(sites, is_real=is_real, asks_for=asks_for)
    name_regions(biology, regions, sites)
    return with_pathways(biology, sites)


@one_attempt()
def name_genes(sites: pd.DataFrame, *, is_real: bool, asks_for: str = "manifest") -> Biology:
    """Annotate the sites in place. `asks_for` is the option that would settle an unknown build."""
    if "pos" not in sites or sites["pos"].isna().all():
        return Biology(missing="The probes have no positions. A manifest gives them.")
    if not is_real:
        return Biology(missing=INVENTED)
    try:
        _annotate(sites, asks_for)
    except (OSError, ValueError) as error:
        warn("The results lack nearest genes, islands and pathways. " + message_of(error))
        return Biology(missing=_cause(error))
    return Biology(True)


def name_regions(biology: Biology, regions: pd.DataFrame | None, sites: pd.DataFrame) -> None:
    """Annotate the regions in place, if their sites could be."""
    if biology.is_annotated and regions is not None:
        with suppress(ValueError):  # They may all lie on contigs without genes.
            tl.annotate(regions, genome_build=stated_build(sites))


@one_attempt()
def with_pathways(biology: Biology, sites: pd.DataFrame) -> Biology:
    """Test GO's sets among the significant sites, if those could be annotated."""
    if not biology.is_annotated:
        return biology
    try:
        analyses = with_hits(sites)
        pathways = tl.enrich(analyses) if len(analyses) else no_pathways(sites)
    except (OSError, ValueError) as error:
        warn("The results lack pathways. " + message_of(error))
        return Biology(True, missing=_cause(error))
    if len(pathways):
        log.info("%d gene sets have an FDR below 0.05.", (pathways["fdr"] < CALLED_AT).sum())
    return Biology(True, pathways)


def lie_on_a_real_array(sites: pd.DataFrame) -> bool:
    """Tell a table of Illumina's probes from one of invented ones, by their names."""
    names = pd.Index(sites["probe"].unique()).astype(str)
    return has_illumina_names(AnnData(var=pd.DataFrame(index=names)))


def with_hits(sites: pd.DataFrame, fdr: float = CALLED_AT) -> pd.DataFrame:
    """Return what enrichment needs of the analyses that have hits, `ANY_TYPE` among them."""
    keys = {name: pd.Categorical(sites[name]) for name in KEYS if name in sites}
    analysis = analysis_numbers(sites, list(keys))

    def floats(name: str) -> Array:
        return sites[name].to_numpy(float, na_value=np.nan)

    def rows_with_hits(rates: Array, among: Array | bool = True) -> Array:
        return np.flatnonzero(np.isin(analysis, analysis[(rates < fdr) & among], kind="table"))

    rows, whole = rows_with_hits(floats("fdr")), np.empty(0, int)
    tests = {name: floats(name)[rows] for name in ("p_value", "fdr")}
    if "fdr_site" in sites:
        # The rows of the first cell type stand for the sites.
        types = keys["cell_type"] = keys["cell_type"].add_categories(ANY_TYPE)
        whole = rows_with_hits(floats("fdr_site"), types.codes == types.codes[0])
        evidence = np.fmin(floats("p_shared")[whole], floats("p_joint")[whole])
        tests["p_value"] = np.r_[evidence, tests["p_value"]]
        tests["fdr"] = np.r_[floats("fdr_site")[whole], tests["fdr"]]
    rows = np.r_[whole, rows]
    columns = keys | {name: sites[name].array for name in ("chrom", "pos")}
    taken = {name: values.take(rows) for name, values in columns.items()}
    if len(whole):
        taken["cell_type"][: len(whole)] = ANY_TYPE
    table = pd.DataFrame(taken | tests, copy=False)
    table.attrs = {"genome_build": stated_build(sites)}
    return table


def period(sites: pd.DataFrame) -> int:
    """Return after how many rows the probes repeat, as they do for each of a fit's analyses."""
    probes = sites["probe"].to_numpy()
    n = len(probes) // int(np.count_nonzero(probes == probes[0]))
    repeats = len(probes) % n == 0 and (probes.reshape(-1, n)[1:] == probes[:n]).all()
    return n if repeats else len(probes)


def no_pathways(sites: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `tl.enrich`, without rows."""
    return pd.DataFrame(columns=[*(name for name in KEYS if name in sites), *_OF_A_SET])


def _annotate(sites: pd.DataFrame, asks_for: str) -> None:
    if (build := stated_build(sites)) not in BUILDS:
        raise ValueError(
            f"The positions' genome build is {build}, and genes can be had for hg19 and hg38. "
            + ("State it through " + option(asks_for) + ".")
        )
    n = period(sites)
    once = pd.DataFrame({name: sites[name].array[:n] for name in ("chrom", "pos")})
    tl.annotate(once, genome_build=build)
    rows = np.tile(np.arange(n), len(sites) // n)
    for name in once.columns[2:]:
        sites[name] = once[name].array.take(rows)


def _cause(error: Exception) -> str:
    """Return an error's first sentence. The warning holds the remedy."""
    return str(error).partition(". ")[0].removesuffix(".") + "."
