"""Sample sheets."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path, PureWindowsPath

import pandas as pd

from pybrainmix._core import workbooks
from pybrainmix._core.delimited import Rows, locate, width
from pybrainmix._core.files import PathLike, extension
from pybrainmix._core.messages import listing, log, option
from pybrainmix._core.obs import plain_name
from pybrainmix._core.slides import ACCESSION, POSITION, sentrix, with_slide_positions
from pybrainmix.io import _geo
from pybrainmix.io._cells import text_table, tidy_labels, typed

# Illumina's names come first, as a user's own column may well be called Slide or Position.
_ALIASES = {
    "slide": ["sentrixid", "sentrixbarcodea", "sentrixbarcode", "slide", "chipid", "chip"],
    "position": [
        *("sentrixposition", "sentrixpositiona", "sentrixlocation", "samplesection"),
        *("array", "position", "chipposition"),
    ],
    "basename": ["basename"],
}
_NEEDS = (
    "needs the columns Sentrix_ID and Sentrix_Position, or Basename, or a column of GEO accessions"
)
_EXTENSIONS = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES)
_SCIENTIFIC = re.compile(r"\d([.,]\d*)?e\+?\d\d?", re.IGNORECASE)


def read_sample_sheet(path: PathLike, *, encoding: str = "utf-8") -> pd.DataFrame:
    """Read a sample sheet: text with any usual delimiter, a workbook, or a GEO series matrix.

    Parameters
    ----------
    path
        A table that gives each sample's slide and position, basename or GEO accession.
    encoding
        That of a text file, such as "cp1252" or "utf-16".

    Returns
    -------
    DataFrame
        A row per sample, named by its IDAT basename or else its accession, with `slide` and
        `position` as text and the sheet's other columns. Labels that differ only in case or
        spaces get one spelling.
    """
    path = Path(path).expanduser()
    table = read_samples(path, encoding, of_scans=True)
    if table is None:
        raise ValueError(f"{path} is not a sample sheet: it {_NEEDS}.")
    return table


def read_samples(path: Path, encoding: str, *, of_scans: bool = False) -> pd.DataFrame | None:
    """Read a series matrix's samples, or a sample sheet, or else any table with a header.

    With `of_scans`, its rows must name IDAT files.
    """
    grid = locate(path, _find_header, encoding) or locate(path, _widest, encoding)
    if grid is None:
        return None
    if _geo.is_series([*grid.above, grid.header]):
        if not grid.header[0].lower().startswith("!series_matrix_table"):
            raise ValueError(f"{path} is truncated. Download it again.")
        return _geo.samples(grid.above, path)
    cells = text_table(grid.header, grid.rows(), path)
    if _locates(cells.columns) and _holds_places(cells):
        return _as_sheet(cells, path)
    cells = cells.drop_duplicates() if cells.shape[1] else cells
    cells = cells.reset_index(drop=True)
    table = typed(cells, path)
    table = table.set_axis(cells.iloc[:, 0].fillna("")) if cells.columns[0] == "" else table
    if not of_scans:
        return table.rename_axis(None)
    sheet = _by_scan(table)
    return _as_sheet(cells, path) if sheet is None and _locates(cells.columns) else sheet


def _as_sheet(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    places, rest = _split(cells, str(path))
    return _joined(places, typed(rest, path))


def _holds_places(table: pd.DataFrame) -> bool:
    """Tell a sheet from a table with columns such as Slide and Array that mean something else."""
    roles = _roles(table.columns)
    if "basename" in roles:
        return True
    positions = table.iloc[:, roles["position"]].dropna().astype(str).str.strip()
    return bool(positions.str.fullmatch(POSITION, case=False).any())


def _by_scan(table: pd.DataFrame) -> pd.DataFrame | None:
    """Name the rows by the first column in which each has a barcode or an accession of its own."""
    for names in (table.index.to_series(), *(values for _, values in table.items())):
        texts = names.astype(str).tolist()
        if texts and names.is_unique and all(sentrix(n) or ACCESSION.search(n) for n in texts):
            return with_slide_positions(table.set_axis(texts))
    return None


def tidy_sheet(table: pd.DataFrame) -> pd.DataFrame:
    """Give a DataFrame the form that `read_sample_sheet` returns. Its columns keep their types."""
    table = table.dropna(how="all") if table.shape[1] else table
    is_sheet = _locates(table.columns) and _holds_places(table)
    if not is_sheet and (sheet := _by_scan(tidy_labels(table))) is not None:
        return sheet
    if table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    elif "basename" not in _roles(table.columns) and table.index.inferred_type == "string":
        # As read_sample_sheet names its rows. Other names give way to slide and position.
        places = table[[table.columns[i] for i in _roles(table.columns).values()]]
        if places.shape[1] < 2 or places.isna().any(axis=None):
            table = table.assign(basename=table.index)
    if not _locates(table.columns):
        raise ValueError(f"The sample sheet {_NEEDS}.")
    places, rest = _split(table, "The sample sheet")
    return _joined(places, tidy_labels(rest))


def find_sample_sheet(files: Sequence[Path], encoding: str = "utf-8") -> Path | None:
    """Return the one sample sheet among these files, if there is one."""
    tables = [path for path in files if extension(path) in _EXTENSIONS]
    # A file so named is not passed over in silence: reading it will say what is wrong with it.
    sheets = [path for path in tables if _is_sheet(path, encoding)] or [
        path for path in tables if "samplesheet" in plain_name(path.name)
    ]
    if len(sheets) > 1:
        raise ValueError(
            f"Found several sample sheets: {listing(sheets)}. Choose one with "
            + option("sample_sheet")
            + "."
        )
    log.info("Sample sheet: %s", sheets[0] if sheets else "none found, so all files are read")
    return sheets[0] if sheets else None


def _is_sheet(path: Path, encoding: str) -> bool:
    try:
        return locate(path, _find_sheet, encoding) is not None
    except (OSError, ValueError) as error:
        # In a sheet of another encoding, the header's bytes still show.
        cause = error.__cause__
        return isinstance(cause, UnicodeDecodeError) and bool(
            re.search(rb"(?i)sentrix|basename", cause.object.replace(b"\0", b""))
        )


def _roles(names: Sequence[str]) -> dict[str, int]:
    """Return where the columns stand that locate the IDAT files."""
    plain = [plain_name(name) for name in names]
    found = {role: [a for a in aliases if a in plain] for role, aliases in _ALIASES.items()}
    return {role: plain.index(aliases[0]) for role, aliases in found.items() if aliases}


def _locates(names: Sequence[str]) -> bool:
    """Tell whether columns of these names make a sample sheet."""
    roles = _roles(names)
    return "basename" in roles or len(roles) == 2


def _find_sheet(rows: Rows) -> int | None:
    return next((i for i, row in enumerate(rows) if len(row) < 10_000 and _locates(row)), None)


def _find_header(rows: Rows) -> int | None:
    return _geo.end_of_metadata(rows) if _geo.is_series(rows) else _find_sheet(rows)


def _widest(rows: Rows) -> int | None:
    """Titles are narrower than the header, which R makes one cell narrower than the rows."""
    widest = max(map(width, rows), default=0)
    wide = (i for i, row in enumerate(rows) if width(row) >= max(widest - 1, min(widest, 2)))
    return next(wide, None) if widest > 1 else None


def _split(table: pd.DataFrame, source: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `slide` and `position` by basename, and the other columns."""
    if table.empty:
        raise ValueError(f"{source} lists no samples.")
    roles = _roles(table.columns)
    stated = {
        role: ["" if pd.isna(cell) else str(cell).strip() for cell in table.iloc[:, i]]
        for role, i in roles.items()
    }
    if "basename" in roles:
        # Beside a basename, a column such as Array that holds something else is the user's own.
        for role, form in (("slide", r"\d[\d.,e+]{5,}"), ("position", POSITION)):
            if not any(re.fullmatch(form, cell, re.IGNORECASE) for cell in stated.get(role, [])):
                roles.pop(role, None)
    columns = [stated[role] if role in roles else [""] * len(table) for role in _ALIASES]

    rows, faults = [], []
    for row, cells in enumerate(zip(*columns, strict=True), 1):
        try:
            rows.append(_place(*cells))
        except ValueError as error:
            faults.append((str(error), f"{row} ({listing(table.iloc[row - 1].dropna(), 2)})"))
    if faults:
        by_cause = pd.DataFrame(faults).groupby(0, sort=False)[1]
        found = [f"sample {listing(where, 3)}: {cause}" for cause, where in by_cause]
        raise ValueError(f"{source}, {'; '.join(found)}.")
    names = [row[0] for row in rows]
    places = pd.DataFrame([row[1:] for row in rows], names, ["slide", "position"], object)
    if len(repeated := places.index[places.index.str.lower().duplicated()]):
        raise ValueError(f"{source} has more than one row for {listing(repeated)}.")
    rest = table.iloc[:, [i for i in range(table.shape[1]) if i not in roles.values()]]
    return places, rest.set_axis(names)


def _joined(places: pd.DataFrame, rest: pd.DataFrame) -> pd.DataFrame:
    """Put the two together. A user's own `slide` or `position` becomes `slide_2`."""
    return tidy_labels(pd.concat([places, rest], axis=1))


def _place(slide: str, position: str, basename: str) -> tuple[str, str | None, str | None]:
    name = re.sub(r"(?i)_(grn|red)\.idat(\.gz)?$", "", PureWindowsPath(basename).name)
    digits, position = _slide_digits(slide), position.upper()
    if place := sentrix(name):
        if digits.lstrip("0") not in ("", place[0].lstrip("0")) or position not in ("", place[1]):
            raise ValueError("the basename disagrees with the slide or position. Correct one")
        return name, *place
    if name:
        return name, digits or None, position or None
    if slide and not digits:
        raise ValueError(
            f"a spreadsheet has rounded the slide number to {slide}. Restore its digits and "
            "format the column as text, or add a Basename column"
        )
    if not digits or not position:
        raise ValueError("the slide or the position is missing. Fill it in, or remove the row")
    return f"{digits}_{position}", digits, position


def _slide_digits(slide: str) -> str:
    """Undo a spreadsheet's formatting of a slide number, or return nothing if digits are lost."""
    if _SCIENTIFIC.fullmatch(slide):
        value = Decimal(slide.replace(",", "."))
        return str(int(value)) if len(value.as_tuple().digits) > value.adjusted() else ""
    if re.fullmatch(r"\d{1,3}([.,'\s]\d{3}){2,}", slide):
        return re.sub(r"\D", "", slide)
    return re.sub(r"[.,]0+$", "", slide.removeprefix("'"))
