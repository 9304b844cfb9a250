"""Sorting a cohort of IDAT files by array, so that each array can be read on its own."""

from collections.abc import Sequence
from typing import NamedTuple

from pybrainmix._core.manifest import ARRAYS, Manifest, array_of_scan
from pybrainmix._core.signals import Layout
from pybrainmix._manifests import load_manifest
from pybrainmix.io._idat_arrays import MIN_COVERAGE
from pybrainmix.io._idat_files import Cohort
from pybrainmix.io._idat_format import Header, read_header, read_vectors


class Scans(NamedTuple):
    """The samples on one array, by their places in the cohort."""

    label: str
    manifest: Manifest
    rows: list[int]


def split_by_array(cohort: Cohort, given: Sequence[Manifest]) -> list[Scans]:
    """Return the scans of each array, oldest first, with a given manifest or else the published.

    Return none where the files are of one array or have faults, which the plain reader reports.
    """
    if cohort.faults or cohort.rows_without_files:
        return []
    try:
        headers = [read_header(file) for file in cohort.files[::2]]
    except (ValueError, OSError):
        return []
    by_size = {header.n_addresses: header for header in headers}
    if len({array_of_scan(size) for size in by_size}) < 2 and len(given) < 2:
        return []
    fitting = {size: _manifest_for(header, given) for size, header in by_size.items()}
    for number, manifest in enumerate(given, 1):
        if manifest not in fitting.values():
            raise ValueError(
                f"Manifest {number} ({manifest.array}) is needed by none of the IDAT files. Give "
                "one manifest for each array, or none to download them."
            )
    oldest_first = [*ARRAYS, "custom"]
    used = sorted(
        dict.fromkeys([*given, *fitting.values()]), key=lambda m: oldest_first.index(m.array)
    )
    custom = [manifest for manifest in used if manifest.array == "custom"]
    return [
        Scans(
            f"custom {custom.index(manifest) + 1}" if manifest in custom else manifest.array,
            manifest,
            [row for row, header in enumerate(headers) if fitting[header.n_addresses] is manifest],
        )
        for manifest in used
    ]


def _manifest_for(header: Header, given: Sequence[Manifest]) -> Manifest:
    array = array_of_scan(header.n_addresses)
    if named := [manifest for manifest in given if manifest.array == array]:
        return named[0]
    addresses = read_vectors(header).addresses
    layouts = [Layout(manifest, addresses) for manifest in given if manifest.array not in ARRAYS]
    if layouts := [layout for layout in layouts if layout.coverage >= MIN_COVERAGE]:
        return max(layouts, key=lambda layout: (layout.coverage, len(layout.var))).manifest
    if array is None:
        raise ValueError(
            f"{header.path.name} and any file like it have {header.n_addresses:,} addresses, which "
            "fit no known methylation array and no manifest that was given. It may be a genotyping "
            "chip. Leave it out, or give its manifest too."
        )
    return load_manifest(array)
