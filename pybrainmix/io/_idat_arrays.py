"""Telling which array IDAT files come from, and which addresses all of them hold."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from pybrainmix._core.compute.threads import in_threads
from pybrainmix._core.manifest import ARRAYS, Manifest, array_of_scan
from pybrainmix._core.messages import listing, warn
from pybrainmix._core.signals import Layout
from pybrainmix._stats import Array
from pybrainmix.io._idat_format import Header, damaged, read_vectors

# Early EPIC scans lack 2% of the later manifests' probes; another array lacks far more.
MIN_COVERAGE = 0.9
_APART = "Read each array on its own and combine them with pp.merge, or let `run` do so."


def array_faults(headers: Sequence[Header], manifest: Manifest | None) -> list[str]:
    """Say what keeps these files from being read as one array, going by their headers."""
    by_array: dict[str | None, list[Header]] = defaultdict(list)
    for header in headers:
        by_array[array_of_scan(header.n_addresses)].append(header)
    faults = []
    unknown = by_array.pop(None, [])
    if len(by_array) > 1 or (by_array and unknown):
        groups = {**by_array, "no known array": unknown}
        found = "; ".join(f"{name}: {_names(files)}" for name, files in groups.items() if files)
        faults.append(f"The files come from different arrays ({found}). {_APART}")
    if unknown and manifest is None:
        counts = listing([f"{n:,}" for n in sorted({header.n_addresses for header in unknown})])
        faults.append(
            f"{_names(unknown)}: {counts} addresses fit none of the methylation arrays "
            f"{', '.join(ARRAYS)}, so this may be a genotyping chip, which cannot be read. For "
            "another methylation array, pass its manifest."
        )
    return faults


def _names(headers: Sequence[Header]) -> str:
    return listing([header.path.name for header in headers])


def common_layout(headers: Sequence[Header], manifest: Manifest) -> tuple[Layout, Array]:
    """Lay the manifest over the addresses that all these files hold, and return those too."""
    kinds: dict[bytes, list[Header]] = defaultdict(list)
    for header, digest in zip(headers, in_threads(_digest, headers, "Aligning"), strict=True):
        kinds[digest].append(header)

    common, faults = np.empty(0), []
    sizes: list[int] = []
    for digest, files in kinds.items():
        layout, addresses = _layout(manifest, _Kind(digest, files[0]))
        if layout.coverage < MIN_COVERAGE:
            faults.append(f"{_names(files)}: only {layout.coverage:.0%}")
        common = common[np.isin(common, addresses)] if sizes else addresses
        sizes.append(len(layout.var))
    if faults:
        raise ValueError(
            f"These files hold too few of the probes of the {manifest.array} manifest, so they are "
            f"of another array or a genotyping chip: {'; '.join(faults)}. {_APART}"
        )
    if len(kinds) > 1:
        layout = Layout(manifest, common)
        usual = max(kinds.values(), key=len)
        odd = [header for files in kinds.values() if files is not usual for header in files]
        if lost := max(sizes) - len(layout.var):
            warn(
                f"The scans differ in their addresses ({_names(odd)} from the rest). "
                f"{len(common):,} are common to all; {lost:,} probes are lost."
            )
    return layout, common


@dataclass(frozen=True)
class _Kind:
    """Files that hold the same addresses in the same order, and one of them."""

    digest: bytes
    example: Header = field(compare=False)


@lru_cache(maxsize=1)
def _layout(manifest: Manifest, kind: _Kind) -> tuple[Layout, Array]:
    """Lay out one kind of file. The next plate or cohort is likely to be of the same."""
    addresses = read_vectors(kind.example).addresses
    if (np.diff(np.sort(addresses)) == 0).any():
        raise damaged(kind.example.path, "holds an address twice")
    return Layout(manifest, addresses), addresses


def _digest(header: Header) -> bytes:
    return hashlib.sha256(read_vectors(header).addresses.data).digest()
