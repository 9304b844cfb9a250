"""Genome browsers' files: genes from GTF, GFF3 or BED, and regions to BED."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from pybrainmix._core.files import PathLike, atomic, open_bytes
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.manifest.table import positions
from pybrainmix._core.provenance import UNKNOWN

_HEADING = re.compile(r"\s*(#|track\b|browser\b|$)|[^0-9]*$")
_NAME_KEYS = "gene_name", "Name", "gene", "gene_id"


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


def read_genes(path: PathLike) -> tuple[pd.DataFrame, str]:
    """Return `chrom`, `start`, `end` (1-based, inclusive) and `name`, and the genome build."""
    path = Path(path).expanduser()
    is_bed = not {".gtf", ".gff", ".gff3"} & {suffix.lower() for suffix in path.suffixes}
    heading: list[str] = []
    rows: list[list[str]] = []
    with open_bytes(path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as text:
        try:
            for line in text:
                if not _HEADING.match(line):
                    fields = line.strip().split("\t" if "\t" in line else None, 8)
                    if is_bed or fields[2] in ("gene", "transcript", "mRNA"):
                        rows.append(fields)
                elif not rows:
                    heading.append(line)
            if not rows:
                raise ValueError("it holds no genes")
            genes = (_from_bed if is_bed else _from_gtf)(pd.DataFrame(rows))
        except (ValueError, LookupError) as error:
            raise ValueError(
                f"{path} cannot be read as {'BED' if is_bed else 'GTF'} ({error}). Give a .gtf or "
                ".gff3 file with gene or transcript rows, or a .bed file with names."
            ) from error
    genes["chrom"] = positions(genes["chrom"], genes["end"])["chrom"]
    return genes.dropna(), build_named_in(" ".join([path.name, *heading]))


def _from_bed(table: pd.DataFrame) -> pd.DataFrame:
    start, end = table[1].astype(int) + 1, table[2].astype(int)
    return pd.DataFrame({"chrom": table[0], "start": start, "end": end, "name": table[3]})


def _from_gtf(table: pd.DataFrame) -> pd.DataFrame:
    if (table[2] == "gene").any():
        table = table[table[2] == "gene"]
    found = [table[8].str.extract(rf'(?:^|;)\s*{key}[ =]"?([^";]+)')[0] for key in _NAME_KEYS]
    name = np.select([each.notna() for each in found], found, np.array(None))
    start, end = table[3].astype(int), table[4].astype(int)
    return pd.DataFrame({"chrom": table[0], "start": start, "end": end, "name": name})
