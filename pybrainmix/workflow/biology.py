"""From hits to genes and pathways. What cannot be had is named, and costs no other result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import tl
from pybrainmix._core.downloads import one_attempt
from pybrainmix._core.messages import log, message_of, option, warn
from pybrainmix.io._tracks import BUILDS
from pybrainmix.tl._attribution import CALLED_AT
from pybrainmix.tl._biology.hits import KEYS
from pybrainmix.tl._biology.places import stated_build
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


@one_attempt()
def interpret(
    sites: pd.DataFrame, regions: pd.DataFrame | None, *, is_real: bool, asks_for: str = "manifest"
) -> Biology:
    """Annotate the tables in place, and test GO's sets among the significant sites.

    `asks_for` is the caller's option that would settle an unknown build.
    """
    if "pos" not in sites or sites["pos"].isna().all():
        return Biology(missing="The probes have no positions. A manifest gives them.")
    if not is_real:
        return Biology(missing=INVENTED)
    try:
        _annotate(sites, regions, asks_for)
    except (OSError, ValueError) as error:
        warn("The results lack nearest genes, islands and pathways. " + message_of(error))
        return Biology(missing=_cause(error))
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
    keys = [name for name in KEYS if name in sites]
    table = pd.DataFrame({name: sites[name].array for name in [*keys, "probe", "chrom", "pos"]})
    table[["p_value", "fdr"]] = sites[["p_value", "fdr"]].to_numpy(float, na_value=np.nan)
    if "fdr_site" in sites:
        types = table["cell_type"].astype("category").cat.add_categories(ANY_TYPE)
        table["cell_type"] = types
        once = (types == types.iloc[0]).to_numpy()
        whole = table[once].assign(fdr=sites["fdr_site"].array[once])
        whole["p_value"] = np.fmin(sites["p_shared"].array[once], sites["p_joint"].array[once])
        whole["cell_type"] = pd.Categorical([ANY_TYPE], dtype=types.dtype).repeat(len(whole))
        table = pd.concat([whole, table], ignore_index=True)
    analysis = table.groupby(keys, sort=False, observed=True).ngroup().to_numpy()
    table = table[np.isin(analysis, analysis[table["fdr"] < fdr], kind="table")]
    table.attrs = {"genome_build": stated_build(sites)}
    return table


def no_pathways(sites: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `tl.enrich`, without rows."""
    return pd.DataFrame(columns=[*(name for name in KEYS if name in sites), *_OF_A_SET])


def _annotate(sites: pd.DataFrame, regions: pd.DataFrame | None, asks_for: str) -> None:
    if (build := stated_build(sites)) not in BUILDS:
        raise ValueError(
            f"The positions' genome build is {build}, and genes can be had for hg19 and hg38. "
            + ("State it through " + option(asks_for) + ".")
        )
    # A table repeats its probes for each cell type, contrast and stratum.
    pos = sites["pos"].to_numpy(float, na_value=-1)
    place = pos * 1024 + pd.factorize(sites["chrom"])[0]
    n = len(sites) // int((sites["probe"] == sites["probe"].iloc[0]).sum())
    if len(sites) % n or (place.reshape(-1, n) != place[:n]).any():
        n = len(sites)
    once = pd.DataFrame({name: sites[name].array[:n] for name in ("chrom", "pos")})
    tl.annotate(once, genome_build=build)
    if regions is not None:
        tl.annotate(regions, genome_build=build)
    rows = np.tile(np.arange(n), len(sites) // n)
    for name in once.columns[2:]:
        sites[name] = once[name].array.take(rows)


def _cause(error: Exception) -> str:
    """Return an error's first sentence. The warning holds the remedy."""
    return str(error).partition(". ")[0].removesuffix(".") + "."
