"""What a cell of text means: a number however it is written, a missing value, or a label."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from pybrainmix._core import obs
from pybrainmix._core.delimited import Rows, width
from pybrainmix._core.messages import log, warn

MISSING = frozenset(["", "na", "n/a", "nan", "null", "<na>", "#n/a", "#div/0!", "#num!", ".", "-"])

_PLAIN = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \u00a0\u202f])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Codes that only look like numbers: 007, the well 1E10, and more digits than a float holds.
_CODE = re.compile(r"0\d+|\d+[eE]\d+|\d{16,}")
# Beside these labels a dash is one too, as in NeuN + and -.
_POSITIVE = re.compile(r"\++(/-)?|pos(itive)?", re.IGNORECASE)
_TRUTHS = {"true": True, "false": False}


def number(cell: str, mark: str = ".") -> float | None:
    """Read a number, or NaN for a missing one; return None for other text.

    A bound such as <1E-16 reads as that bound, and 45% as 45. Only 1,234 and 1.234 need `mark`,
    the file's decimal mark.
    """
    if cell.lower() in MISSING:
        return np.nan
    cell = cell.replace("\N{MINUS SIGN}", "-").removeprefix("<").removesuffix("%").strip()
    grouped = _GROUPED.fullmatch(cell)
    if grouped and not (grouped[1] == mark and _EITHER.fullmatch(cell)):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if _PLAIN.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Tell whether a cell holds a number that is not missing."""
    return cell.lower() not in MISSING and number(cell) is not None


def decimal_mark(cells: Iterable[str], source: object) -> str:
    """Return the decimal mark that the numbers show, and refuse 1,234 if they show none."""
    votes, doubtful = {".": 0, ",": 0}, ""
    for cell in islice((c for c in cells if ("." in c or "," in c) and is_number(c)), 2000):
        if _EITHER.fullmatch(cell):
            doubtful = cell if "," in cell else doubtful
        elif cell.count(mark := re.findall("[.,]", cell)[-1]) == 1:
            votes[mark] += 1
        else:
            votes["," if mark == "." else "."] += 1
    if doubtful and votes["."] == votes[","]:
        raise ValueError(
            f"{source} holds {doubtful}, where the comma may mark decimals or thousands. "
            "Save it with decimal points and without thousands separators."
        )
    return "," if votes[","] > votes["."] else "."


def text_table(header: Sequence[str], rows: Rows, source: object) -> pd.DataFrame:
    """Return the cells as a table of text, with None for missing ones."""
    # R's write.table leaves the row names' column out of the header.
    if rows and all(width(row) == len(header) + 1 for row in rows):
        header = ["", *header]
    for row in rows:
        if width(row) > len(header):
            raise ValueError(
                f"{source}: the row that starts with {row[0][:50]!r} has more cells than the "
                "header. Put quotation marks around any cell that holds the delimiter."
            )
    padded = [(row + [""] * len(header))[: len(header)] for row in rows]
    cells = np.array(padded, object).reshape(len(rows), len(header))
    for column in cells.T:
        stated = set(column)
        signed = "-" in stated and any(map(_POSITIVE.fullmatch, stated))
        missing = {c for c in stated if c.lower() in MISSING and not (signed and c == "-")}
        column[[cell in missing for cell in column]] = None
    return pd.DataFrame(cells, columns=list(header), dtype=object)


def typed(table: pd.DataFrame, source: object, *, may_repeat: bool = False) -> pd.DataFrame:
    """Read the columns of numbers and of TRUE and FALSE, and tidy the rest. Unnamed columns go."""
    table = table.loc[:, table.columns != ""]
    if not may_repeat and len(repeated := table.columns[table.columns.duplicated()]):
        warn(f"{source} has more than one column {repeated[0]!r}; the later ones are numbered.")
    columns = [values for _, values in table.items()]
    filled = [values.dropna().unique().tolist() for values in columns]
    numeric = [all(is_number(c) and not _CODE.fullmatch(c) for c in cells) for cells in filled]
    mark = decimal_mark((c for i in np.flatnonzero(numeric) for c in filled[i]), source)
    for i, cells in enumerate(filled):
        if numeric[i]:
            values = columns[i].map({cell: number(cell, mark) for cell in cells}).astype(float)
            whole = (values.abs() < 2**53).all() and (values % 1 == 0).all()
            columns[i] = values.astype("int64") if whole else values
        elif all(cell.lower() in _TRUTHS for cell in cells):
            columns[i] = columns[i].str.lower().map(_TRUTHS)
    read = pd.DataFrame(dict(enumerate(columns)), table.index)
    return tidy_labels(read.set_axis(table.columns, axis=1))


def tidy_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Give each label one spelling, in a table that h5ad can hold."""
    table = obs.storable(table)
    for name in table.columns[table.dtypes == np.dtype(object)]:
        stated = table[name]
        labels = pd.Series(obs.as_groups(stated), table.index).astype(object)
        if obs.plain_name(name) in obs.SEX_COLUMNS:
            sexes = obs.sexes(labels)
            if labels[sexes.notna()].nunique() > sexes.nunique():
                labels = sexes.where(sexes.notna(), labels)
        if labels.nunique() < stated.nunique():
            log.info("Column %r spells some labels in several ways; each now has one.", name)
        table[name] = labels
    return table
