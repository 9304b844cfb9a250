"""Published genes, CpG islands and brain enhancers. Positions are 1-based and inclusive."""

from functools import partial

import pandas as pd

from pybrainmix._core.downloads import Download, parsed_once
from pybrainmix._robjects.files import read_objects

_ANNOTABLES = "stephenturner/annotables/d2e86c7e2ca024d332e0b77db208ae685f59a527"
_NOTT = "nottalexi/brain-cell-type-peak-files/c09bfe9daffa9cdf402b87c6bf1406422d057deb"

_GENES = {
    "hg19": Download(
        _ANNOTABLES,
        "data/grch37.rda",
        "09bf1a780c2be854b61dcdc676de4320452e338485966cd8c11b4b5ff9497a09",
    ),
    "hg38": Download(
        _ANNOTABLES,
        "data/grch38.rda",
        "3bc604e67fb1ae4fd51c47612c7dc38f936dd889905724803290e5ff39634c45",
    ),
}
_ISLANDS = {
    "hg19": Download(
        "BiolApps/MeinteR/861be904ca2dddf61bdaa7d7bd741488e7f4473d",
        "data/cpgIslands.rda",
        "4ad499584a17f90f0304123e4026719524af6e6ca8536ace33efa19be6a56608",
    ),
    "hg38": Download(
        "PacificBiosciences/MethBat/5827aa17972748b030e44907e8edba2085d4579c",
        "data/cpgIslandExt.sorted.hg38.tsv",
        "ae4b085ca4a8de39a459bccee149e3aca9e7a68894b2abf1d08bfb3132b55050",
    ),
}
# These are bigBed files, despite their names.
_ENHANCERS = {
    "neuron": Download(
        _NOTT,
        "Enhancers/NeuN_enhancers.sorted.bigWig",
        "3145fdbfaf192ef406b36dd9a870de93755bed948accd38f5a2f5bc75707a8a6",
    ),
    "oligodendrocyte": Download(
        _NOTT,
        "Enhancers/Olig2_enhancers.sorted.bigWig",
        "faee80a94f5d9a07bfb688e2c08c4fd9e08612342e2548e1cb8a29030694d50b",
    ),
    "microglia": Download(
        _NOTT,
        "Enhancers/PU1_enhancers.sorted.bigWig",
        "53385cd4f2bef3f85f04e7974cc33f95e5caafa6a0fb846055ef979edd5595aa",
    ),
    "astrocyte": Download(
        _NOTT,
        "Enhancers/LHX2_enhancers.sorted.bigWig",
        "0539904de9ff28dea93e11a83c27070cc3a789d363364cdab56d28fde4f61f6d",
    ),
}
BUILDS = tuple(_GENES)
GENES_VERSION = " ".join(file.sha256 for file in _GENES.values())
ENHANCER_BUILD = "hg19"

_CHROMOSOME = r"\d+|[XY]"
_CLONE = r".*\.\d+|ENSG\d+"
"""Genes without a symbol go by the clone that holds them, as RP11-34P13.7, or by their number."""


def genes(build: str) -> pd.DataFrame:
    """Return Ensembl's protein-coding genes, and those others that have a symbol and an Entrez id.

    The columns are `chrom`, `start`, `end`, `strand` (1 or -1), `name`, `ensembl`, `entrez` (ids
    joined by spaces), and `preferred`, which marks protein-coding genes that have a symbol.
    """
    return parsed_once(f"genes {_GENES[build].sha256}", partial(_parse_genes, _GENES[build]))


def _parse_genes(file: Download) -> pd.DataFrame:
    table = _only_table(file)
    table = table[table["chr"].str.fullmatch(_CHROMOSOME)]
    known = table.dropna(subset="entrez")
    entrez = (known["entrez"].astype(str) + " ").groupby(known["ensgene"]).sum()
    table = table.drop_duplicates("ensgene")
    name = table["symbol"].where(table["symbol"].fillna("") != "", table["ensgene"])
    coding, named = table["biotype"] == "protein_coding", ~name.str.fullmatch(_CLONE)
    columns = {
        "chrom": ("chr" + table["chr"]).astype("category"),
        **table[["start", "end", "strand"]],
        "name": name,
        "ensembl": table["ensgene"],
        "entrez": table["ensgene"].map(entrez).fillna(""),
        "preferred": coding & named,
    }
    kept = coding | (named & table["ensgene"].isin(entrez.index))
    return pd.DataFrame(columns)[kept].reset_index(drop=True)


def islands(build: str) -> pd.DataFrame:
    """Return the `chrom`, `start` and `end` of UCSC's CpG islands."""
    file = _ISLANDS[build]
    return parsed_once(f"islands {file.sha256}", partial(_parse_islands, file))


def _parse_islands(file: Download) -> pd.DataFrame:
    table = _only_table(file) if file.name.endswith(".rda") else pd.read_table(file.fetch())
    table = _from_bed(table)
    return table[table["chrom"].str.fullmatch(f"chr({_CHROMOSOME})")].reset_index(drop=True)


def enhancers() -> dict[str, pd.DataFrame]:
    """Return the `chrom`, `start` and `end` of each cell type's enhancers (Nott et al. 2019)."""
    return {
        name: parsed_once(f"enhancers {file.sha256}", partial(_parse_bigbed, file))
        for name, file in _ENHANCERS.items()
    }


def _parse_bigbed(file: Download) -> pd.DataFrame:
    try:
        import pybigtools
    except ImportError as error:
        raise OSError("Reading the enhancers needs pybigtools: pip install pybigtools.") from error

    # Given a path, pybigtools would trust its suffix.
    with file.fetch().open("rb") as stream, pybigtools.open(stream) as bed:
        rows = [(chrom, *record) for chrom in bed.chroms() for record in bed.records(chrom)]
    return _from_bed(pd.DataFrame(rows))


def _only_table(file: Download) -> pd.DataFrame:
    (table,) = read_objects(file.fetch()).values()
    return table


def _from_bed(table: pd.DataFrame) -> pd.DataFrame:
    chrom, start, end = (table.iloc[:, i] for i in range(3))
    return pd.DataFrame({"chrom": chrom.astype("category"), "start": start + 1, "end": end})
