"""What a GEO series matrix says of its samples."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd

from pybrainmix._core.delimited import MAX_HELD_CELLS, MAX_HELD_COLUMNS, Rows
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._core.slides import with_slide_positions
from pybrainmix._core.text import past_limit
from pybrainmix.io._cells import text_table, typed

_PLATFORMS = {
    "GPL8490": "27K",
    "GPL13534": "450K",
    "GPL16304": "450K",
    "GPL21145": "EPIC",
    "GPL23976": "EPIC",
    "GPL33022": "EPICv2",
}
_FIELDS = {
    "!sample_title": "title",
    "!sample_source_name_ch1": "source",
    "!sample_description": "description",
}
_ACCESSIONS = "!sample_geo_accession"


def is_series(rows: Rows) -> bool:
    """Tell whether these rows hold the metadata of a series matrix."""
    return any(row[0].lower() == _ACCESSIONS and len(row) > 1 for row in rows)


def end_of_metadata(rows: Rows) -> int:
    """Find the row below a series matrix's metadata, or the last if the file stops before it."""
    ends = (i for i, row in enumerate(rows) if row[0].lower() == "!series_matrix_table_begin")
    return next(ends, len(rows) - 1)


def array(above: Rows) -> str:
    """Name the array that a series matrix states."""
    ids = (row[1] for row in above if row[0].lower() == "!sample_platform_id" and len(row) > 1)
    return _PLATFORMS.get(next(ids, ""), UNKNOWN)


def samples(above: Rows, path: Path) -> pd.DataFrame:
    """Return the titles, sources, descriptions and characteristics, by accession."""
    lines = [(row[0].lower(), row[1:]) for row in above if row[0].lower().startswith("!sample_")]
    names = [name for name in dict(lines)[_ACCESSIONS] if name]
    if len(set(names)) < len(names):
        raise ValueError(f"{path} lists an accession twice. Download it again.")
    files = list(names)
    # Columns go by a key, in any spelling, and by how often the sample has had that key before.
    columns: dict[tuple[str, int], tuple[str, dict[int, str]]] = {}
    seen: Counter[tuple[int, str]] = Counter()
    for line, (field, cells) in enumerate(lines):
        for i, cell in enumerate(cells[: len(names)]):
            if field.startswith("!sample_supplementary_file"):
                files[i] += f" {cell}"
            elif cell and (field in _FIELDS or field.startswith("!sample_characteristics")):
                label, colon, value = (part.strip() for part in cell.partition(":"))
                if field in _FIELDS or not (colon and label):
                    label, value, key = _FIELDS.get(field, "characteristics"), cell, ("", line)
                else:  # A line may hold one characteristic for one sample and another for the next.
                    folded = re.sub(r"[\s_]+", " ", label).casefold()
                    key = folded, seen[i, folded]
                    seen[i, folded] += 1
                columns.setdefault(key, (label, {}))[1][i] = value
    if len(columns) > MAX_HELD_COLUMNS or len(columns) * len(names) > MAX_HELD_CELLS:
        raise past_limit(path, f"has more characteristics than fit {MAX_HELD_CELLS:,} cells")
    rows = [[values.get(i, "") for _, values in columns.values()] for i in range(len(names))]
    table = text_table([label for label, _ in columns.values()], rows, path).set_axis(names)
    return with_slide_positions(typed(table, path, may_repeat=True), files)
