"""Illumina's manifest CSV: a heading, the probes under [Assay], then the rows under [Controls]."""

import csv
import re
from functools import lru_cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from pybrainmix._core import delimited
from pybrainmix._core.downloads import parsed_once
from pybrainmix._core.files import extension
from pybrainmix._core.manifest.published import ARRAYS
from pybrainmix._core.manifest.table import (
    COLUMNS_VERSION,
    Manifest,
    base_names,
    control_table,
    indexed,
    positions,
    probe_table,
    relabel,
)
from pybrainmix._core.messages import listing
from pybrainmix._core.obs import plain_name
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._core.text import at_most

_LABEL = pa.dictionary(pa.int32(), pa.string())
# Our name for a column: its type, and Illumina's names for it on the different arrays.
_COLUMNS = {
    "probe": (pa.string(), ["ilmnid"]),
    "address_a": (pa.int32(), ["addressa_id"]),
    "address_b": (pa.int32(), ["addressb_id"]),
    "channel": (_LABEL, ["color_channel"]),
    "chrom": (_LABEL, ["chr"]),
    "pos": (pa.float64(), ["mapinfo"]),
    "build": (_LABEL, ["genome_build", "genomebuild"]),
    "gene": (_LABEL, ["ucsc_refgene_name", "symbol"]),
    "island": (_LABEL, ["relation_to_ucsc_cpg_island"]),
    "on_epic": (pa.string(), ["epicv1_loci"]),
    "on_450k": (pa.string(), ["methyl450_loci"]),
    "on_27k": (pa.string(), ["methyl27_loci"]),
}
_OLDER_ARRAYS = ["on_epic", "on_450k", "on_27k"]
_MOST_TEXT = 2**31
_REQUIRED = ["probe", "address_a", "address_b", "channel"]
_BUILDS = {"36": "hg18", "18": "hg18", "37": "hg19", "19": "hg19", "38": "hg38"}
_CONTROLS = re.compile(r"\[(?i:controls)\]")


def read_illumina(path: Path) -> Manifest:
    """Read a manifest file, plain, gzipped or zipped."""
    stat = path.stat()
    return _read(path.resolve(), f"{stat.st_size} {stat.st_mtime_ns}")


@lru_cache(maxsize=2)
def _read(path: Path, stamp: str) -> Manifest:
    table = parsed_once(f"{path} {stamp} {COLUMNS_VERSION}", lambda: _parse(path))
    probes = indexed(table)
    array = next((name for name, a in ARRAYS.items() if len(probes) in a.probes), "custom")
    controls = pd.DataFrame(table.attrs["controls"], columns=range(3), dtype=object)
    probes.attrs = {}
    return Manifest(
        probes,
        control_table(controls[0].astype(int), controls[1], controls[2]),
        array,
        table.attrs["genome_build"],
    )


def _find_header(rows: delimited.Rows) -> int | None:
    return next((i for i, row in enumerate(rows) if "ilmnid" in map(plain_name, row)), None)


def _parse(path: Path) -> pd.DataFrame:
    """Return the probes, with the controls and genome build in `attrs`."""
    grid = delimited.locate(path, _find_header) if extension(path) != ".bpm" else None
    if grid is None:
        raise ValueError(
            f"{path} is not an Illumina manifest: it has no column IlmnID. "
            "Give the manifest's CSV file, not its .bpm file."
        )
    body, below = _sections(grid)
    try:
        assay = _read_assay(body, grid.header, grid.delimiter)
        controls = _read_controls(below, grid.delimiter)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"Cannot read the manifest {path}: {error}") from error

    table = probe_table(*(assay[name] for name in _REQUIRED))
    if {"chrom", "pos"} <= set(assay):
        table = positions(assay["chrom"], assay["pos"]).join(table)
    if "gene" in assay:
        genes = [";".join(dict.fromkeys(g.split(";"))) for g in assay["gene"].cat.categories]
        table["gene"] = relabel(assay["gene"], pd.Index(genes))
    if "island" in assay:
        table["island"] = assay["island"]
    if older := [name for name in _OLDER_ARRAYS if name in assay]:
        table["older_name"] = _older_names(assay["probe"], assay[older])
    table.attrs = {"controls": controls, "genome_build": _build(assay)}
    return table


def _sections(grid: delimited.Grid) -> tuple[bytearray, str]:
    """Return the rows of probes, ready for Arrow, and the text from [Controls] on."""
    body, below, skip = bytearray(), list[str](), grid.start
    for whole in at_most(_MOST_TEXT, grid.source.pieces(), grid.source.path):
        piece, skip = whole[skip:], max(skip - len(whole), 0)
        if below:
            below.append(piece)
            continue
        if section := _CONTROLS.search(piece):
            line = piece.rfind("\n", 0, section.start()) + 1
            piece, below = piece[:line], [piece[line:]]
        if f"{grid.delimiter} " in piece:
            piece = re.sub(rf"(?<={re.escape(grid.delimiter)}) +", "", piece)
        body += piece.encode()
    return body, "".join(below)


def _read_assay(body: bytearray, header: list[str], delimiter: str) -> pd.DataFrame:
    ours = {plain_name(theirs): name for name, (_, known) in _COLUMNS.items() for theirs in known}
    names = [ours.get(plain_name(name), str(i)) for i, name in enumerate(header)]
    if absent := [_COLUMNS[name][1][0] for name in _REQUIRED if name not in names]:
        raise ValueError(f"it has no column {listing(absent)}.")
    types = {name: kind for name, (kind, _) in _COLUMNS.items() if name in names}
    assay = arrow_csv.read_csv(
        pa.py_buffer(body),
        arrow_csv.ReadOptions(use_threads=False, column_names=names),
        arrow_csv.ParseOptions(
            delimiter=delimiter,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;") else "skip",
        ),
        arrow_csv.ConvertOptions(
            column_types=types, include_columns=list(types), strings_can_be_null=True
        ),
    ).to_pandas()
    assay = assay.dropna(subset=["probe", "address_a"], ignore_index=True)
    if len(repeated := assay["probe"][assay["probe"].duplicated()]):
        raise ValueError(f"these probes stand twice: {listing(repeated)}.")
    if assay.empty:
        raise ValueError("it lists no probes.")
    assay["channel"] = relabel(
        assay["channel"], assay["channel"].cat.categories.astype(str).str.strip().str.title()
    )
    if assay["channel"].isin(["Grn", "Red"]).any() and assay["address_b"].isna().all():
        raise ValueError("its type I probes have no address B.")
    if "pos" in assay and (assay["pos"].dropna() % 1 != 0).any():
        raise ValueError("MAPINFO holds positions that are not whole numbers.")
    return assay


def _read_controls(text: str, delimiter: str) -> list[list[str]]:
    """Return each control's address, type and name. Having no header, they are known by place."""
    rows = delimited.split(text.splitlines(), delimiter)
    numbered = [row for row in rows if len(row) > 3 and any(map(str.isdecimal, row))]
    controls = [
        [address, kind, name]
        for address, kind, _, name, *_ in numbered
        if address.isdecimal() and not kind.isdecimal()
    ]
    if numbered and not controls:
        raise ValueError("the rows under [Controls] must begin with address, type, colour, name.")
    return controls


def _older_names(probes: pd.Series, loci: pd.DataFrame) -> pd.Categorical:
    """Return the newest of each renamed probe's older names. A cell may list several."""
    own = base_names(pd.Index(probes))
    listed = pd.concat([loci[array].dropna() for array in loci])
    if (several := listed.str.contains(";", regex=False)).any():
        listed = pd.concat([listed[~several], listed[several].str.split(";").explode()])
    kept_name = listed.index[listed.to_numpy() == own[listed.index]]
    # A name that the array still uses stays with the probe that bears it.
    listed = listed[~listed.index.isin(kept_name) & ~listed.isin(own)]
    listed = listed[listed.str.match(r"c[gh]\S+$")]
    return pd.Categorical(listed[~listed.index.duplicated()].reindex(probes.index))


def _build(assay: pd.DataFrame) -> str:
    """Read 37, GRCh37 or hg19 as hg19. A few probes of the 450K array state another build."""
    stated = assay["build"].mode() if "build" in assay else []
    number = re.search(r"\d+", stated[0]) if len(stated) else None
    return _BUILDS.get(number[0], UNKNOWN) if number else UNKNOWN
