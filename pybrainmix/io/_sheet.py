"""Sample sheets."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import pandas as pd

from pybrainmix._core.files import PathLike, open_bytes
from pybrainmix._core.messages import listing, log
from pybrainmix.io._idat_files import sentrix

_ALIASES = {
    "slide": {"sentrixid", "slide", "sentrixbarcode", "sentrixbarcodea"},
    "position": {"sentrixposition", "array", "sentrixlocation", "sentrixpositiona", "position"},
    "basename": {"basename"},
}
_MISSING = ["", "na", "n/a", "nan", "null"]
_HEAD_BYTES = 2**16


def read_sample_sheet(path: PathLike) -> pd.DataFrame:
    """Read a sample sheet.

    Returns
    -------
    DataFrame
        A row per sample, named by its IDAT basename, with `slide` and `position` as text and
        the sheet's other columns.
    """
    path = Path(path).expanduser()
    with open_bytes(path) as stream:
        content = stream.read()
    try:
        rows = _rows(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    if not rows:
        raise ValueError(
            f"{path} is not a sample sheet: it needs the columns Sentrix_ID and "
            "Sentrix_Position, or Basename."
        )
    table = pd.DataFrame(rows[1:]).reindex(columns=range(len(rows[0]))).set_axis(rows[0], axis=1)
    table = table.loc[:, table.columns != ""].fillna("")
    table = table.mask(table.map(str.lower).isin(_MISSING))
    return tidy_sheet(table, str(path), parse_numbers=True)


def find_sample_sheet(folders: Sequence[Path]) -> Path | None:
    """Return the one sample sheet among the CSV files of these folders, if there is one."""
    sheets = []
    for path in sorted({p for folder in folders for p in folder.rglob("*.[cC][sS][vV]")}):
        with path.open("rb") as stream:
            if _rows(stream.read(_HEAD_BYTES).decode("utf-8-sig", "replace")):
                sheets.append(path)
    if len(sheets) > 1:
        raise ValueError(
            f"Found several sample sheets: {listing(sheets)}. Choose one with sample_sheet= "
            "(--sample-sheet)."
        )
    log.info("Sample sheet: %s", sheets[0] if sheets else "none found, so all files are read")
    return sheets[0] if sheets else None


def tidy_sheet(table: pd.DataFrame, source: str, *, parse_numbers: bool = False) -> pd.DataFrame:
    """Name the rows by basename, and put `slide` and `position` first."""
    roles = _roles(table.columns)
    if roles is None:
        raise ValueError(
            f"{source} needs the columns Sentrix_ID and Sentrix_Position, or Basename."
        )
    if table.empty:
        raise ValueError(f"{source} lists no samples.")
    stated = pd.DataFrame({role: table[name] for role, name in roles.items()})
    stated = stated.reindex(columns=list(_ALIASES)).astype(object)
    places = [_place(*row, source=source) for row in stated.where(stated.notna(), "").to_numpy()]
    sheet = pd.DataFrame(places, columns=["name", "slide", "position"]).set_index("name")
    if len(repeated := sheet.index[sheet.index.duplicated()]):
        raise ValueError(f"{source} has more than one row for {listing(repeated)}.")
    rest = table.drop(columns=list(roles.values())).set_axis(sheet.index)
    if parse_numbers:
        rest = pd.DataFrame({name: _typed(rest[name]) for name in rest}, sheet.index)
    return sheet.join(rest).rename_axis(None)


def _roles(names: Sequence[str]) -> dict[str, str] | None:
    """Return the columns that locate the IDAT files, or None if these names cannot."""
    roles: dict[str, str] = {}
    for name in names:
        for role, aliases in _ALIASES.items():
            if re.sub(r"[\W_]", "", str(name).lower()) in aliases:
                roles.setdefault(role, name)
    return roles if "basename" in roles or {"slide", "position"} <= set(roles) else None


def _rows(text: str) -> list[list[str]]:
    """Return the header row and those below it, split by whichever delimiter shows a header."""
    for delimiter in ",;\t":
        try:
            cells = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
            rows = [[cell.strip() for cell in row] for row in cells]
        except csv.Error:
            continue
        for i, row in enumerate(rows):
            if _roles(row):
                return [row for row in rows[i:] if any(row)]
    return []


def _place(
    slide: object, position: object, basename: object, *, source: str
) -> tuple[str, str | None, str | None]:
    name = PureWindowsPath(str(basename)).name
    slide, position = str(slide).removesuffix(".0"), str(position).upper()
    if name:
        return name, *(sentrix(name) or (slide or None, position or None))
    if re.fullmatch(r"(?i)\d[.,]?\d*e\+?\d+", slide):
        raise ValueError(
            f"{source}: a spreadsheet has rounded the slide number to {slide}. Restore its "
            "digits and format the column as text, or add a Basename column."
        )
    if not slide or not position:
        raise ValueError(f"{source} has a row without slide or position ({slide}{position}).")
    return f"{slide}_{position}", slide, position


def _typed(text: pd.Series) -> pd.Series:
    """Make numbers of a column of numbers. Leading zeros mark identifiers, which stay text."""
    if text.isna().all():
        return text.astype(float)
    if text.dropna().str.fullmatch(r"[-+]?(0|[1-9]\d*)([.,]\d+)?([eE][-+]\d+)?").all():
        return pd.to_numeric(text.str.replace(",", "."))
    return text
