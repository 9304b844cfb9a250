"""The output folder: used by one command at a time, and filled whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pybrainmix._core.messages import listing, option, writing

QC_FILES = "data.h5ad", "data.zarr", "qc.csv", "report.html"
_SITES = "sites.csv.gz"
RUN_FILES = *QC_FILES, "proportions.csv", _SITES, "regions.csv", "regions.bed", "pathways.csv"
_LOCK, _DRAFT = ".lock", ".draft"
_ELSEWHERE = "Choose another " + option("out")


@dataclass(frozen=True)
class Draft:
    """Results on their way to `out`."""

    out: Path

    @property
    def scratch(self) -> Path:
        """A folder that goes when the command ends."""
        return self.out / _DRAFT

    @property
    def folder(self) -> Path:
        """The folder whose files become the results."""
        return self.scratch / "new"

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """Yield where to write a result. An error for lack of room names the result."""
        with writing(self.out / name):
            yield self.folder / name


def require_apart(paths: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse to write over an input."""
    for given in inputs:
        if any(path.exists() and given.resolve().is_relative_to(path.resolve()) for path in paths):
            raise FileExistsError(
                f"The results would replace the input {given}. " + _ELSEWHERE + "."
            )


def require_free(paths: Sequence[Path], force: bool, *, keep: Sequence[Path] = ()) -> None:
    """Refuse, before the long work, to write over earlier results or over the inputs `keep`."""
    require_apart(paths, keep)
    if (existing := [path for path in paths if path.exists()]) and not force:
        raise FileExistsError(
            f"Earlier results are in the way: {listing(existing)}. "
            + (_ELSEWHERE + ", or pass " + option("force", True) + " to replace them.")
        )
    for path in paths:
        _require_writable(path)


def _require_writable(path: Path) -> None:
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot write into {folder}. " + _ELSEWHERE + ".")


@contextmanager
def result_folder(
    out: Path, names: Sequence[str], force: bool, *, keep: Sequence[Path] = ()
) -> Iterator[Draft]:
    """Lock `out`, and yield a draft. On success its files take the place of `names`."""
    draft = Draft(out)
    require_apart([draft.scratch], keep)
    with _locked(out):
        if _SITES not in names and set(names) & set(RUN_FILES) and (out / _SITES).exists():
            raise FileExistsError(
                f"{out} holds the results of run, which only run replaces. " + _ELSEWHERE + "."
            )
        require_free([out / name for name in names], force, keep=keep)
        # Under the lock, a draft can only be that of a command that was killed.
        shutil.rmtree(draft.scratch, ignore_errors=True)
        try:
            draft.folder.mkdir(parents=True)
            yield draft
            _put_in_place(draft, names)
        finally:
            shutil.rmtree(draft.scratch, ignore_errors=True)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    """Hold a lock that ends with the process. Leave no lock file, and no empty folder."""
    path, is_new = out / _LOCK, not out.exists()
    _require_writable(path)
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise BlockingIOError(
            f"{out} is in use by another run. " + _ELSEWHERE + ", or wait for it to end."
        ) from None
    try:
        yield
    finally:
        # Removed while held, so that nobody is left holding a file that then disappears.
        with suppress(OSError):
            path.unlink()
        lock.release()
        if is_new:
            with suppress(OSError):
                out.rmdir()


def _put_in_place(draft: Draft, replaces: Sequence[str]) -> None:
    out, earlier = draft.out, draft.scratch / "earlier"
    earlier.mkdir()
    moves = [(out / name, earlier / name) for name in replaces if (out / name).exists()]
    moves += [(path, out / path.name) for path in draft.folder.iterdir()]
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
