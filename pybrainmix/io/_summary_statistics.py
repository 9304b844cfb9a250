"""Other people's results for each site: the tables of limma, METAL, meffil and the like."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from pybrainmix._core.delimited import Grid, Rows, locate, width
from pybrainmix._core.files import PathLike
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.messages import listing, log, option, require_choice
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix.io import _summary_columns as known
from pybrainmix.io._cells import decimal_mark
from pybrainmix.io._table_body import Parser
from pybrainmix.io._table_header import full_header

_LABELS = "stratum", "cell_type", "contrast", "chrom"
_SUMS = [
    spelling(word) for word in ("total", "sum", "mean") for spelling in (str, str.title, str.upper)
]


def read_summary_statistics(
    path: PathLike,
    *,
    columns: Mapping[str, str] | None = None,
    n: int | None = None,
    df: float | None = None,
    model: str | None = None,
    scale: str | None = None,
    genome_build: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read a cohort's results for each site, for `tl.meta_analyze` and `tl.meta_regions`.

    The columns of limma's `topTable`, METAL, meffil and this package are recognised. A standard
    error that is not given follows from t or the p-value, and the degrees of freedom from both.

    Parameters
    ----------
    path
        Delimited text or a workbook, gzipped or not.
    columns
        The file's names for columns that are not recognised, such as `{"estimate": "b_braak"}`.
    n, df
        The number of samples and the degrees of freedom, if the file does not give them.
    model, scale
        "M1", "M2" or "M3", and "beta" or "m". Cohorts that differ in either are not pooled.
        limma's `AveExpr` tells the scale.
    genome_build
        That of the file's positions, such as "hg19".
    encoding
        Such as "cp1252" or "utf-16".

    Returns
    -------
    DataFrame
        `probe`, `estimate` and `se`; and where known `t`, `df`, `p_value`, `n`, `chrom`, `pos`,
        `gene`, and the columns that `Fit.sites` has for cell types and contrasts.
    """
    require_choice("model", model, (None, "M1", "M2", "M3"))
    require_choice("scale", scale, (None, "beta", "m"))
    build = None if genome_build is None else build_named_in(genome_build)
    if any(size is not None and not size > 0 for size in (n, df)):
        raise ValueError("n and df must be positive.")
    path = Path(path).expanduser()
    grid = locate(path, partial(_find_header, columns or {}), encoding)
    if grid is None:
        raise ValueError(
            f"{path} is no table of results. Its header must name each site's effect (estimate, "
            "logFC, Effect or coefficient) and its standard error, t or p-value. For METAL, use "
            "SCHEME STDERR."
        )
    if not grid.first:
        raise ValueError(f"{path} has a header but no results.")
    table = _read(grid, columns).assign(**{k: v for k, v in (("n", n), ("df", df)) if v})
    stated = {
        "model": model,
        "scale": scale,
        "genome_build": genome_build if build == UNKNOWN else build,
    }
    table.attrs = {key: value for key, value in stated.items() if value}
    log.info("Read %s results from %s.", f"{len(table):,}", path)
    return known.completed(known.with_record(table, path), path)


def _find_header(chosen: Mapping[str, str], rows: Rows) -> int | None:
    for i, row in enumerate(rows):
        found = {*known.recognise(row), *(k for k, name in chosen.items() if name in row)}
        if "estimate" in found and found & {"se", "t", "p_value"}:
            return i
        if chosen and width(row) > 2 and set(row) & set(chosen.values()):
            return i
    return None


def _text(cells: pa.ChunkedArray, column: int, n_columns: int, *, is_label: bool) -> Any:
    """Return one column, with None for empty cells. Labels stay in order of appearance."""
    parts = [chunk.take(np.arange(column, len(chunk), n_columns)) for chunk in cells.chunks]
    text = pa.chunked_array(parts, pa.string()).combine_chunks()
    text = compute.if_else(compute.equal(text, ""), None, text)
    return text.dictionary_encode().to_pandas().array if is_label else text.to_numpy(False)


def _read(grid: Grid, chosen: Mapping[str, str] | None) -> pd.DataFrame:
    header, path = full_header(grid), grid.source.path
    first = np.array([(row + [""] * len(header))[: len(header)] for row in grid.first], object)
    names = known.recognise(header, chosen)
    for ours, theirs in names.items():
        if ours not in (chosen or {}) and header.count(theirs) > 1:
            raise ValueError(f"{path} has several columns {theirs!r}. Keep one.")
    at = {ours: header.index(theirs) for ours, theirs in names.items()}
    if "probe" not in (chosen or {}):
        # R leaves the column of row names without a name.
        order = [*([at["probe"]] if "probe" in at else []), *range(len(header))]
        probes = next((i for i in order if known.are_probes(first[:, i])), at.get("probe"))
        if probes is None and header[0]:
            raise ValueError(
                f"{path} has no column of probes among {listing(header)}. Name it probe, or pass "
                + option("columns")
                + "."
            )
        at["probe"] = probes or 0
    text = [name for name in known.TEXT | known.RECORD if name in at]
    numeric = sorted((name for name in known.NUMBERS if name in at), key=at.__getitem__)
    places = [np.array([at[name] for name in group], int) for group in (text, numeric)]
    mark = decimal_mark(first[:, places[1]].ravel(), path)
    cells, chunks = Parser(grid, header, places[0], places[1], mark, np.float64).read_flat()
    read = dict(zip(numeric, np.concatenate(chunks).T, strict=True))
    for i, name in enumerate(text):
        read[name] = _text(cells, i, len(text), is_label=name in (*_LABELS, *known.RECORD))
    table = pd.DataFrame({name: read[name] for name in (*text, *known.NUMBERS) if name in read})
    if (nameless := table["probe"].isna() | table["probe"].isin(_SUMS)).any():
        if nameless.all():
            raise ValueError(f"{path} names no probes in its column {header[at['probe']]!r}.")
        log.warning("%s has %d rows without a probe, which are left out.", path, nameless.sum())
        table = table[~nameless].reset_index(drop=True)
    for name in {"pos", "n"} & {*table}:
        table[name] = table[name].round().astype("Int64")
    for name in {*_LABELS, *known.RECORD} & {*table}:
        labels = (
            table[name].array.remove_unused_categories() if nameless.any() else table[name].array
        )
        # Our own files put an apostrophe before what a spreadsheet would take for a formula.
        table[name] = labels.rename_categories(lambda label: re.sub(r"^'(?=[=+@-])", "", label))
    return table
