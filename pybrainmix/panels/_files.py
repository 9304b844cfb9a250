"""Reading a panel: from its own file, a table or an R matrix."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybrainmix._core.delimited import Rows, locate, width
from pybrainmix._core.files import PathLike, extension, open_bytes
from pybrainmix._core.messages import listing, message_of, require_choice
from pybrainmix._core.obs import plain_name
from pybrainmix._core.text import at_most, past_limit, read_pieces
from pybrainmix._robjects.files import SUFFIXES as R_SUFFIXES
from pybrainmix._robjects.files import read_objects
from pybrainmix.io._cells import decimal_mark, is_number, number, text_table
from pybrainmix.io._table_columns import FRACTION
from pybrainmix.io._table_names import ANNOTATION, PROBE
from pybrainmix.panels._format import FORMAT, fields_of
from pybrainmix.panels._panel import Panel

MAX_JSON, MAX_JSON_LISTS = 2**26, 2_000_000


def read(path: PathLike, *, name: str | None = None, encoding: str = "utf-8") -> Panel:
    """Read a panel from a file.

    Parameters
    ----------
    path
        A file from `Panel.write`; or the mean betas, probes × cell types, as a table (CSV, TSV or
        xlsx) or as a matrix or data frame in an R file.
    name
        Which object to take from an R file that holds several.
    encoding
        That of a text table, such as "cp1252" or "utf-16".
    """
    path = Path(path).expanduser()
    if path.suffix.lower() in R_SUFFIXES:
        content: pd.DataFrame | str = _by_probe(_r_table(path, name))
    elif _is_json(path):
        content = "".join(at_most(MAX_JSON, read_pieces(path), path))
        if content.count("[") + content.count("{") > MAX_JSON_LISTS:
            raise past_limit(path, f"holds over {MAX_JSON_LISTS:,} lists and objects")
    else:
        content = _text_table(path, encoding)
    try:
        if isinstance(content, str):
            return Panel(**fields_of(_even(json.loads(content))))
        return Panel(content, path.name.partition(".")[0])
    except (KeyError, TypeError, AttributeError, RecursionError, json.JSONDecodeError) as error:
        raise ValueError(
            f"{path} is not a whole panel file ({error!r}). Write it again with Panel.write."
        ) from error
    except ValueError as error:
        raise ValueError(f"{path}: " + message_of(error)) from error


def _is_json(path: Path) -> bool:
    with open_bytes(path) as stream:
        return extension(path) == ".json" or f'"{FORMAT}"'.encode() in stream.read(MAX_JSON)


def _even(entry: dict[str, Any]) -> dict[str, Any]:
    """Refuse markers of unequal length, which a table would pad to the longest."""
    markers = entry.get("markers", [])
    means = {
        len(m) for marker in markers for m in (marker["means"], *marker.get("probes", {}).values())
    }
    if len(means) > 1 or len({len(marker.get("factors", [])) for marker in markers}) > 1:
        raise TypeError("its markers differ in length")
    return entry


def _r_table(path: Path, name: str | None) -> pd.DataFrame:
    tables = {key: v for key, v in read_objects(path).items() if isinstance(v, pd.DataFrame)}
    if name is not None:
        require_choice(f"matrix of {path.name}", name, tables)
        return tables[name]
    if not tables:
        raise ValueError(
            f"{path} holds no matrix of probes × cell types. Save one, with its dimnames, by "
            "saveRDS(). For sorted samples use io.read_rds and panels.train."
        )
    if len(tables) > 1:
        raise ValueError(f"{path} holds {listing(tables)}. Choose one with panels.read(name=).")
    return next(iter(tables.values()))


def _text_table(path: Path, encoding: str) -> pd.DataFrame:
    grid = locate(path, _header, encoding)
    if grid is None:
        raise ValueError(
            f"{path} is no panel. It needs a header that names the cell types, then a row per "
            "probe with its name and mean betas."
        )
    rows = grid.rows()
    cells = text_table(grid.header, rows[1:] if rows and _holds_units(rows[0]) else rows, path)
    # An unnamed column that is empty or numbers the rows, as R and pandas add one, holds nothing.
    filled = cells.map(str.isdecimal, na_action="ignore").isin([False]).any()
    cells = cells.loc[:, (cells.columns != "") | filled.to_numpy()]
    mark = decimal_mark(filter(pd.notna, cells.to_numpy().ravel()), path)
    means = cells.map(lambda cell: number(cell, mark), na_action="ignore")
    is_text = (cells.notna() & means.isna()).all().tolist()
    if not any(is_text):
        raise ValueError(f"{path} needs a column with a probe's name in every row.")
    names = is_text.index(True)
    # Genes, positions and remarks describe the markers, and are no cell types.
    describes = [bool(ANNOTATION.fullmatch(plain_name(name))) for name in cells.columns]
    has_means = (
        cells.map(lambda cell: bool(FRACTION.match(cell)), na_action="ignore").eq(True).any()
    )
    is_words = (cells.notna().any() & means.isna().all() & ~has_means).to_numpy()
    is_type = ~is_words & ~np.array(describes)
    return means.set_axis(cells.iloc[:, names].tolist()).iloc[:, is_type]


def _holds_units(row: list[str]) -> bool:
    return not row[0] and not any(map(is_number, row))


def _header(rows: Rows) -> int | None:
    """Find the row above the first that has a name and numbers, passing over a row of units."""
    for i in range(1, len(rows)):
        numbers = sum(map(is_number, rows[i]))
        if (numbers >= 2 or (numbers and PROBE.fullmatch(rows[i][0]))) and width(rows[i - 1]) >= 2:
            if any(is_number(cell) and "." in cell for cell in rows[i - 1]):
                return None
            units = i > 1 and _holds_units(rows[i - 1]) and width(rows[i - 2]) >= width(rows[i])
            return i - 1 - units
    return None


def _by_probe(table: pd.DataFrame) -> pd.DataFrame:
    """Take the probe names from the first column, if the rows have none."""
    if isinstance(table.index, pd.RangeIndex) and table.shape[1]:
        return table.set_index(table.columns[0])
    return table
