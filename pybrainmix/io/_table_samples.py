"""What is known of a table's samples: GEO's metadata, and the user's own table."""

from pathlib import Path

import pandas as pd

from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._core.slides import with_slide_positions
from pybrainmix._robjects.samples import match
from pybrainmix._stats import Array
from pybrainmix.io._cells import text_table, tidy_labels, typed
from pybrainmix.io._sheet import locates, read_sample_sheet
from pybrainmix.io._text import Rows, locate, width

_PLATFORMS = {
    "GPL8490": "27K",
    "GPL13534": "450K",
    "GPL16304": "450K",
    "GPL21145": "EPIC",
    "GPL23976": "EPIC",
    "GPL33022": "EPICv2",
}
_FIELDS = {"!sample_title": "title", "!sample_source_name_ch1": "source"}


def geo_array(above: Rows) -> str:
    """Name the array that a series matrix states."""
    ids = (row[1] for row in above if row[0].lower() == "!sample_platform_id" and len(row) > 1)
    return _PLATFORMS.get(next(ids, ""), UNKNOWN)


def geo_samples(above: Rows, names: list[str], path: Path) -> pd.DataFrame:
    """Return the titles, sources and characteristics in a series matrix; else no columns."""
    lines = [(row[0].lower(), row[1:]) for row in above if row[0].lower().startswith("!sample_")]
    accessions = dict(lines).get("!sample_geo_accession", [])
    records: dict[str, dict[str, str]] = {name: {} for name in accessions}
    files = dict.fromkeys(accessions, "")
    for key, cells in lines:
        for name, cell in zip(accessions, cells, strict=False):
            if key in _FIELDS:
                records[name][_FIELDS[key]] = cell
            elif key.startswith("!sample_characteristics") and cell:
                # A line may hold one characteristic for one sample and another for the next.
                label, value = cell.split(":", 1) if ":" in cell else ("characteristics", cell)
                records[name][label.strip()] = value.strip()
            elif key == "!sample_supplementary_file":
                files[name] += f" {cell}"
    header = list(dict.fromkeys(label for record in records.values() for label in record))
    rows = [[records.get(name, {}).get(label, "") for label in header] for name in names]
    table = typed(text_table(header, rows, path).set_axis(names), path)
    return with_slide_positions(table, [f"{name} {files.get(name, '')}" for name in names])


def add_samples(obs: pd.DataFrame, given: PathLike | pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """Join the user's table by name. Return the samples that it has rows for, and their mask."""
    is_frame = isinstance(given, pd.DataFrame)
    table = tidy_labels(given) if is_frame else _read(Path(given).expanduser())
    rows = match(table, obs.index)
    if not len(rows):
        raise ValueError(
            f"No column of the sample table names the samples, such as {listing(obs.index, 3)}. "
            "Add a column with those names."
        )
    kept = obs.index.isin(rows.index)
    if not kept.all():
        warn(f"Left out, as the sample table has no row for them: {', '.join(obs.index[~kept])}.")
    if len(rows) < len(table):
        log.info("%d rows of the sample table name no sample of the data.", len(table) - len(rows))
    rest = obs[kept].drop(columns=rows.columns, errors="ignore")
    return with_slide_positions(pd.concat([rows.loc[rest.index], rest], axis=1)), kept


def _read(path: Path) -> pd.DataFrame:
    grid = locate(path, _widest)
    if grid is None:
        raise ValueError(f"{path} is not a table of samples: it has no header and rows.")
    if locates(grid.header):
        return read_sample_sheet(path)
    cells = text_table(grid.header, list(grid.rows()), path)
    table = typed(cells, path)
    return table.set_axis(cells.iloc[:, 0].fillna("")) if cells.columns[0] == "" else table


def _widest(rows: Rows) -> int | None:
    """Titles are narrower than the header, which R makes one cell narrower than the rows."""
    widest = max(map(width, rows), default=0)
    wide = (i for i, row in enumerate(rows) if width(row) >= max(widest - 1, min(widest, 2)))
    return next(wide, None) if widest > 1 else None
