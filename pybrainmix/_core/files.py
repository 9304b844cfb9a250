"""Opening and writing files."""

import io
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from isal import igzip, isal_zlib

from pybrainmix._core.messages import writing

PathLike = str | os.PathLike[str]

_DAMAGED: Any = EOFError, igzip.BadGzipFile, isal_zlib.error, zipfile.BadZipFile, zlib.error
_MAIN_SHARE = 0.8
_ENCRYPTED, _METHODS = 1, (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def is_gzipped(path: Path) -> bool:
    """Tell by its name whether a file is, or is to be, gzipped."""
    return path.suffix.lower() == ".gz"


def extension(path: Path) -> str:
    """Return the file's suffix in lower case, before any .gz."""
    return Path(path.stem if is_gzipped(path) else path.name).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file for reading, unpacking it if its name ends in .gz or .zip."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive, archive.open(_member(archive)) as stream:
                yield cast(BinaryIO, stream)
        else:
            with igzip.open(path) if is_gzipped(path) else path.open("rb") as stream:
                yield cast(BinaryIO, stream)
    except _DAMAGED as error:
        kind = "gzip" if is_gzipped(path) else "zip"
        raise ValueError(
            f"{path} is a damaged or truncated {kind} file ({error}). Copy or download it again."
        ) from error


def _member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Return an archive's main file. Illumina packs notes beside it, and macOS hidden files."""
    files = [f for f in archive.filelist if not f.is_dir() and "/." not in f"/{f.filename}"]
    tables = [file for file in files if file.filename.lower().endswith(".csv")] or files
    total = sum(file.file_size for file in tables)
    for file in tables:
        plain = not file.flag_bits & _ENCRYPTED and file.compress_type in _METHODS
        if plain and file.file_size >= _MAIN_SHARE * total:
            return file
    raise ValueError(f"{archive.filename} is not a plain archive of one table. Unpack it.")


def is_packed_beyond(path: Path, size: int, ratio: int) -> bool:
    """Tell whether a gzipped file starts with `size` bytes that it packs over `ratio` times."""
    if not is_gzipped(path):
        return False
    with path.open("rb") as packed, suppress(*_DAMAGED):
        return bool(igzip.open(io.BytesIO(packed.read(size // ratio))).seek(size + 1) > size)
    return False


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft path, which takes the place of `path` only if the block succeeds."""
    with writing(path), tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)
