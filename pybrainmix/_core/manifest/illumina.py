"""Illumina's manifest CSV: a heading, the probes under [Assay], then the rows under [Controls]."""

import csv
import re
from functools import lru_cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from pybrainmix._core.downloads import parsed_once
from pybrainmix._core.files import open_bytes
from pybrainmix._core.manifest.published import ARRAYS
from pybrainmix._core.manifest.table import (
    Manifest,
    control_table,
    indexed,
    positions,
    probe_table,
    relabel,
)
from pybrainmix._core.messages import listing
from pybrainmix._core.obs import plain_name
from pybrainmix._core.provenance import UNKNOWN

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
}
_REQUIRED = ["probe", "address_a", "address_b", "channel"]
_BUILDS = {"36": "hg18", "18": "hg18", "37": "hg19", "19": "hg19", "38": "hg38"}
_HEADER = re.compile(rb"(?i)(?<![^\r\n])[^\r\n]*Ilmn[ _]?ID[^\r\n]*")
_CONTROLS = re.compile(rb"\[(?i:controls)\]")


def read_illumina(path: Path) -> Manifest:
    """Read a manifest file, plain or gzipped."""
    stat = path.stat()
    return _read(path.resolve(), f"{stat.st_size} {stat.st_mtime_ns}")


@lru_cache(maxsize=2)
def _read(path: Path, stamp: str) -> Manifest:
    table = parsed_once(f"{path} {stamp}", lambda: _parse(path))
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


def _parse(path: Path) -> pd.DataFrame:
    """Return the probes, with the controls and genome build in `attrs`."""
    with open_bytes(path) as stream:
        content = stream.read()
    header = _HEADER.search(content, 0, 100_000)
    if header is None:
        raise ValueError(
            f"{path} is not an Illumina manifest: it has no column IlmnID. "
            "Give the manifest's CSV file, not its .bpm file."
        )
    delimiter = max(",;\t", key=lambda mark: header[0].count(mark.encode()))
    section = _CONTROLS.search(content, header.end())
    end = len(content)
    if section:
        end = max(content.rfind(newline, 0, section.start()) for newline in (b"\n", b"\r"))
    try:
        names = next(csv.reader([header[0].decode("utf-8-sig")], delimiter=delimiter))
        body: bytes | memoryview = memoryview(content)[header.end() : end]
        if any(name.startswith(" ") for name in names):
            body = re.sub(rb"(?<=[,;\t]) +", b"", body)
        assay = _read_assay(body, names, delimiter)
        rows = csv.reader(content[end:].decode().splitlines(), delimiter=delimiter)
        controls = [[r[0], r[1], r[3]] for r in rows if len(r) > 3 and r[0].strip().isdecimal()]
    except ValueError as error:
        raise ValueError(f"Cannot read the manifest {path}: {error}") from error

    table = probe_table(*(assay[name] for name in _REQUIRED))
    if {"chrom", "pos"} <= set(assay):
        table = positions(assay["chrom"], assay["pos"]).join(table)
    if "gene" in assay:
        genes = [";".join(dict.fromkeys(g.split(";"))) for g in assay["gene"].cat.categories]
        table["gene"] = relabel(assay["gene"], pd.Index(genes))
    if "island" in assay:
        table["island"] = assay["island"]
    table.attrs = {"controls": controls, "genome_build": _build(assay)}
    return table


def _read_assay(body: bytes | memoryview, header: list[str], delimiter: str) -> pd.DataFrame:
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


def _build(assay: pd.DataFrame) -> str:
    """Read 37, GRCh37 or hg19 as hg19. A few probes of the 450K array state another build."""
    stated = assay["build"].mode() if "build" in assay else []
    number = re.search(r"\d+", stated[0]) if len(stated) else None
    return _BUILDS.get(number[0], UNKNOWN) if number else UNKNOWN
