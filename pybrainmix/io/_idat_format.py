"""The IDAT version 3 format.

Little-endian: "IDAT", an int64 version, an int32 field count, then for each field a uint16 code
and the int64 offset of its content.
"""

import struct
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import igzip

from pybrainmix._core.files import is_gzipped, open_bytes
from pybrainmix._stats import Array

MAX_ADDRESSES = 10_000_000
MAX_BYTES = 256 * 2**20

_HEAD = struct.Struct("<4sqi")
_ENTRY = struct.Struct("<Hq")
_MAX_FIELDS = 256
_COUNT, _ADDRESSES, _SDS, _MEANS, _BEADS = 1000, 102, 103, 104, 107
_VECTORS: dict[int, np.dtype[Any]] = {
    _ADDRESSES: np.dtype("<i4"),
    _MEANS: np.dtype("<u2"),
    _BEADS: np.dtype("u1"),
}


class Idat(NamedTuple):
    """One colour of one scan."""

    addresses: Array
    means: Array
    beads: Array


class Header(NamedTuple):
    """A checked file: its number of addresses, and where its vectors start."""

    path: Path
    n_addresses: int
    offsets: Mapping[int, int]


def damaged(path: Path, cause: str) -> ValueError:
    """Return the error for a file that is not as the scanner wrote it."""
    return ValueError(f"{path} {cause}. Copy or download the file again.")


def read_header(path: Path) -> Header:
    """Check a file without reading its vectors."""
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    with open_bytes(path) as stream:
        head = stream.read(_HEAD.size + _MAX_FIELDS * _ENTRY.size)
        offsets = _fields(path, head)
        stream.seek(offsets[_COUNT])
        field = stream.read(4)
    if len(field) < 4:
        raise damaged(path, "is truncated")
    count = int.from_bytes(field, "little", signed=True)
    if not 0 < count <= MAX_ADDRESSES:
        raise damaged(path, f"claims {count:,} addresses, outside 1 to {MAX_ADDRESSES:,}")
    spans = sorted((offsets[c], offsets[c] + count * kind.itemsize) for c, kind in _VECTORS.items())
    needed = max(end for _, end in spans)
    if _size(path, needed) < needed:
        raise damaged(path, f"is truncated: its header claims {needed:,} bytes or more")
    if any(end > start for (_, end), (start, _) in pairwise(spans)):
        raise damaged(path, f"has a damaged header ({count:,} addresses do not fit their fields)")
    return Header(path, count, offsets)


def _too_large(path: Path) -> ValueError:
    return ValueError(
        f"{path} holds over {MAX_BYTES >> 20} MiB, the limit for an IDAT file; those of EPICv2 "
        "hold about 14. Check that it is the scanner's file."
    )


def _size(path: Path, expected: int) -> int:
    """Return the size of the content, unpacking it only if gzip's own figure is not credible."""
    if not is_gzipped(path):
        return path.stat().st_size
    with path.open("rb") as packed:
        packed.seek(-4, 2)
        stated = int.from_bytes(packed.read(), "little")
    if expected <= stated <= min(4 * expected + 2**16, MAX_BYTES):
        return stated
    with open_bytes(path) as stream:
        return _run_out(path, stream)


def _run_out(path: Path, stream: BinaryIO) -> int:
    """Go to the end, keeping nothing. On the way, gzip verifies its checksum."""
    end = stream.seek(MAX_BYTES)
    if stream.read(1):
        raise _too_large(path)
    return end


def _fields(path: Path, head: bytes) -> dict[int, int]:
    if len(head) < _HEAD.size:
        raise damaged(path, "is truncated" if head else "is empty")
    magic, version, n_fields = _HEAD.unpack_from(head)
    if magic != b"IDAT":
        raise ValueError(f"{path} is not an IDAT file. If it is gzipped, add .gz to its name.")
    if version & 0xFFFFFFFF == 1:
        raise ValueError(
            f"{path} is an encrypted version 1 IDAT file, as expression arrays give. "
            "Only the version 3 files of methylation arrays can be read."
        )
    if version != 3 or not 0 < n_fields <= _MAX_FIELDS:
        raise damaged(path, f"has a damaged header (version {version}, {n_fields} fields)")
    table = head[_HEAD.size :][: n_fields * _ENTRY.size]
    if len(table) < n_fields * _ENTRY.size:
        raise damaged(path, "is truncated")
    offsets = dict(_ENTRY.iter_unpack(table))
    for code in (_COUNT, *_VECTORS):
        if not _HEAD.size + len(table) <= offsets.get(code, 0) <= MAX_BYTES:
            raise damaged(path, f"has a damaged header (field {code} is absent or misplaced)")
    return offsets


def read_vectors(header: Header) -> Idat:
    """Read a checked file."""
    vectors = {code: np.empty(header.n_addresses, dtype) for code, dtype in _VECTORS.items()}
    with open_bytes(header.path) as stream:
        for code in sorted(vectors, key=header.offsets.__getitem__):
            stream.seek(header.offsets[code])
            if stream.readinto(vectors[code].view("u1")) < vectors[code].nbytes:  # type: ignore[attr-defined]
                raise damaged(header.path, "is truncated")
        _run_out(header.path, stream)
    return Idat(*vectors.values())


def write_idat(path: Path, idat: Idat, *, slide: str, position: str) -> None:
    """Write a file that illuminaio reads too, gzipped if the name ends in .gz."""

    def text(value: str) -> bytes:
        return bytes([len(value)]) + value.encode("ascii")

    fields = {
        _COUNT: struct.pack("<i", len(idat.addresses)),
        **{
            code: vector.astype(dtype).tobytes()
            for (code, dtype), vector in zip(_VECTORS.items(), idat, strict=True)
        },
        _SDS: (idat.means // 8).astype("<u2").tobytes(),
        200: bytes(4),
        300: bytes(4),
        400: bytes(4),
        402: text(slide),
        403: text("BeadChip 12x1"),
        404: text(position),
    }
    parts = [_HEAD.pack(b"IDAT", 3, len(fields))]
    offset = _HEAD.size + len(fields) * _ENTRY.size
    for code, field in fields.items():
        parts.append(_ENTRY.pack(code, offset))
        offset += len(field)
    content = b"".join([*parts, *fields.values()])
    path.write_bytes(igzip.compress(content, 1, mtime=0) if is_gzipped(path) else content)
