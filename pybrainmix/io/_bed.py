"""Genome browsers' files: genes from GTF, GFF3 or BED, and regions to BED."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from pybrainmix._core.files import PathLike, atomic
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.manifest.table import positions
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._core.text import read_lines

_HEADING = re.compile(r"\s*(#|track\b|browser\b|$)|[^0-9]*$")
_NAME_KEYS = "gene_name", "Name", "gene", "gene_id"
# Ensembl's GFF3 files call some genes ncRNA_gene, pseudogene, miRNA_gene and the like.
_GENE = re.compile(r"(\w+_)?(pseudo)?gene")
_GENE_OR_TRANSCRIPT = re.compile(_GENE.pattern + "|transcript|mRNA")


def write_bed(regions: pd.DataFrame, path: PathLike) -> None:
    """Write a table of `tl.bumphunt` as BED, sorted by position.

    Coordinates become 0-based and half-open. The name is the cell type, contrast and direction,
    the score is 1000 × (1 − fwer), and the track line states the genome build.
    """
    direction = np.where(regions["estimate"] > 0, "up", "down")
    name = (
        regions["cell_type"].astype(str) + ":" + regions["contrast"].astype(str) + ":" + direction
    )
    bed = pd.DataFrame(
        {
            "chrom": regions["chrom"].astype(str),
            "start": regions["start"] - 1,
            "end": regions["end"],
            "name": name.str.replace(r'[\s"]+', "_", regex=True),
            "score": (1000 * (1 - regions["fwer"].fillna(1))).round().astype(int),
        }
    )
    build = regions.attrs.get("genome_build", UNKNOWN)
    with atomic(Path(path).expanduser()) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(f"track name=pybrainmix{'' if build == UNKNOWN else f' db={build}'}\n")
        bed.sort_values(["chrom", "start"]).to_csv(
            file, sep="\t", header=False, index=False, lineterminator="\n"
        )


def read_genes(path: PathLike, encoding: str = "utf-8") -> tuple[pd.DataFrame, str]:
    """Return `chrom`, `start`, `end` (1-based, inclusive), `strand` and `name`, and the build.

    The strand is 1, -1 or, where the file states none, 0.
    """
    path = Path(path).expanduser()
    is_bed = not {".gtf", ".gff", ".gff3"} & {suffix.lower() for suffix in path.suffixes}
    heading: list[str] = []
    rows: list[list[str]] = []
    for line in read_lines(path, encoding):
        if not _HEADING.match(line):
            fields = line.strip().split("\t" if "\t" in line else None, 8)
            if is_bed or len(fields) < 3 or _GENE_OR_TRANSCRIPT.fullmatch(fields[2]):
                rows.append(fields)
        elif not rows:
            heading.append(line)
    try:
        if not rows:
            raise ValueError("it holds no genes")
        if short := next((row for row in rows if len(row) < 3), None):
            raise ValueError(f"the line that starts {short[0][:30]!r} has too few columns")
        genes = (_from_bed if is_bed else _from_gtf)(pd.DataFrame(rows))
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        raise ValueError(
            f"{path} cannot be read as {'BED' if is_bed else 'GTF'} ({error}). Give a .gtf or "
            ".gff3 file with gene or transcript rows, or a .bed file with names."
        ) from error
    genes["chrom"] = positions(genes["chrom"], genes["end"])["chrom"]
    return genes.dropna(), build_named_in(" ".join([path.name, *heading]))


def _from_bed(table: pd.DataFrame) -> pd.DataFrame:
    table = table.iloc[:, :6].apply(lambda column: column.str.strip(' "'))
    strand = table.get(5, pd.Series(".", table.index))
    return _genes(table[0], _bases(table[1]) + 1, _bases(table[2]), strand, table[3])


def _from_gtf(table: pd.DataFrame) -> pd.DataFrame:
    if (is_gene := table[2].str.fullmatch(_GENE.pattern)).any():
        table = table[is_gene]
    found = [table[8].str.extract(rf'(?:^|;)\s*{key}[ =]"?([^";]+)')[0] for key in _NAME_KEYS]
    name = np.select([each.notna() for each in found], found, np.array(None))
    return _genes(table[0], _bases(table[3]), _bases(table[4]), table[6], name)


def _bases(text: pd.Series) -> pd.Series:
    """Read positions, which R may write as 1e+05. A mark between thousands is refused."""
    if len(wrong := text[~text.str.fullmatch(r"(?i)\s*\d+(\.0|(\.\d+)?e\+?0?\d)?\s*", na=False)]):
        raise ValueError(f"{wrong.iloc[0]!r} is no position")
    return text.astype(float).round().astype(int)


def _genes(
    chrom: pd.Series, start: pd.Series, end: pd.Series, strand: pd.Series, name: object
) -> pd.DataFrame:
    sign = np.select([strand.str.strip() == "+", strand.str.strip() == "-"], [1, -1], 0)
    return pd.DataFrame({"chrom": chrom, "start": start, "end": end, "strand": sign, "name": name})
