"""Writing results: whole or not at all, and safe to open in a spreadsheet."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from isal import igzip
from pyarrow import compute
from pyarrow import csv as arrow_csv

from pybrainmix._core.compute import threads
from pybrainmix._core.files import atomic
from pybrainmix._core.messages import listing

_FORMULA = r"^([=+\-@\t\r])"
_ROWS_PER_PART = 100_000


def require_free(paths: Sequence[Path], force: bool, *, keep: Path | None = None) -> None:
    """Refuse, before the long work, to write over earlier results or over the input `keep`."""
    existing = [path for path in paths if path.exists()]
    if keep and any(keep.resolve().is_relative_to(path.resolve()) for path in existing):
        raise FileExistsError(f"The results would replace the input {keep}. Choose another --out.")
    if existing and not force:
        raise FileExistsError(
            f"Earlier results are in the way: {listing(existing)}. Choose another --out, or "
            "pass --force to replace them."
        )
    for path in paths:
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise PermissionError(f"Cannot write into {folder}. Choose another --out.")


@contextmanager
def _folder(path: Path) -> Iterator[None]:
    """Make a folder if need be, and leave no empty one behind."""
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        if is_new and not any(path.iterdir()):
            path.rmdir()


@contextmanager
def result_folder(out: Path, replaces: Sequence[str]) -> Iterator[Path]:
    """Yield a draft folder. On success its files take the place of `replaces` in `out`."""
    with _folder(out), tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as scratch:
        draft, earlier = Path(scratch, "new"), Path(scratch, "earlier")
        draft.mkdir()
        earlier.mkdir()
        yield draft
        moves = [(out / name, earlier / name) for name in replaces if (out / name).exists()]
        moves += [(path, out / path.name) for path in draft.iterdir()]
        done = []
        try:
            for source, target in moves:
                done.append((source, target))
                source.rename(target)
        except BaseException:
            for source, target in reversed(done):
                if not source.exists():
                    shutil.move(target, source)
            raise


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table without its index, gzipped if the name ends in .gz.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    plain = table.copy(deep=False)
    plain.attrs = {}
    columns = pa.Table.from_pandas(plain, preserve_index=False)
    names = _defused(pa.array(columns.column_names, pa.string())).to_pylist()

    def encode(rows: slice) -> bytes:
        part = pa.table([_defused(column) for column in columns[rows].columns], names=names)
        sink = pa.BufferOutputStream()
        arrow_csv.write_csv(part, sink, arrow_csv.WriteOptions(include_header=rows.start == 0))
        text = sink.getvalue()
        return igzip.compress(text, 1, mtime=0) if path.suffix == ".gz" else text

    parts = threads.spans(max(len(table), 1), _ROWS_PER_PART)
    with atomic(path) as draft, draft.open("wb") as file:
        file.writelines(threads.in_threads(encode, parts, f"Writing {path.name}"))


def _defused(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return compute.replace_substring_regex(column, _FORMULA, r"'\1")
    return column
