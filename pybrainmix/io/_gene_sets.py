"""Gene sets: the published collections, and GMT files."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pybrainmix._core.downloads import Download
from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import listing
from pybrainmix._core.text import at_most, read_lines

GeneSets = PathLike | Mapping[str, Collection[str | int]]

_MOST_TEXT = 2**27
"""Several times all of MSigDB."""
_PUBLISHED = {
    "go": Download(
        "zqfang/GSEApy/08cb2b689def365f7dee1f5da50c49d3a149cf5a",
        "tests/extdata/enrichr.GO_Biological_Process_2021.gmt",
        "5987ce789053fdd5533393cd65b9abdb5e08e4fade7b0625a1fe234a1207eea4",
    ),
    "wikipathways": Download(
        "gabrielodom/pathwayPCA/552e1f378040e6080aa3ac13a7f8a302e579532d",
        "inst/extdata/wikipathways_human_symbol.gmt",
        "1f29cad444e4a520e4361e541fe72a9ed1de2685a0f677e1c98ee7d22c248333",
    ),
}


def published(source: GeneSets) -> Download | None:
    """Return the file of a published collection, if this names one."""
    return _PUBLISHED.get(source.strip().lower()) if isinstance(source, str) else None


def load_gene_sets(source: GeneSets, encoding: str) -> dict[str, list[str]]:
    """Return the genes of each set, from a collection's name, a GMT file or a mapping."""
    if isinstance(source, Mapping):
        for name, genes in source.items():
            if isinstance(genes, str) or not isinstance(genes, Collection):
                raise ValueError(f"The gene set {name!r} must be a list of genes, not {genes!r}.")
        return {str(name): list(map(str, genes)) for name, genes in source.items()}
    if not isinstance(source, str | os.PathLike):
        raise ValueError("Give the gene sets as a mapping from each set's name to its genes.")
    if file := published(source):
        rows = _rows(file.fetch(), "utf-8")
        # WikiPathways' file has the number first and the name second; GO's has both in the first.
        return {f"{about} ({name})" if about else name: genes for name, about, genes in rows}
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"No gene sets at {path}. Give a GMT file, or one of {listing(_PUBLISHED)}."
        )
    return _read_gmt(path, encoding)


def _read_gmt(path: Path, encoding: str) -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    for name, _, genes in _rows(path, encoding):
        if set(sets.setdefault(name, genes)) != set(genes):
            raise ValueError(f"{path} has two different sets named {name!r}. Rename one.")
    if not sets:
        raise ValueError(
            f"{path} holds no gene sets. Each line of a GMT file has a name, a description and "
            "then the genes, all separated by tabs."
        )
    return sets


def _rows(path: Path, encoding: str) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each set's name, description and genes. A line without genes is no set."""
    for line in at_most(_MOST_TEXT, read_lines(path, encoding), path):
        cells = [cell.strip().strip('"').strip() for cell in line.split("\t")]
        if genes := list(filter(None, cells[2:])):
            yield cells[0], cells[1], genes
