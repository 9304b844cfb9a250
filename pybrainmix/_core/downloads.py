"""Other people's data: found in PYBRAINMIX_DATA, or downloaded once from a pinned commit."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import feather

from pybrainmix import __version__
from pybrainmix._core.files import atomic
from pybrainmix._core.messages import log

HOST = "https://raw.githubusercontent.com"
# In seconds: the waits between attempts; and for a connection, then for a silent server.
_PAUSES = 0.5, 2, 6
_TIMEOUT = 10, 30
# A host that no attempt reached gets one attempt a file until it answers, so offline work is quick.
_unreachable: set[str] = set()
_is_optional: ContextVar[bool] = ContextVar("is_optional", default=False)
_OPTIONAL_TIMEOUT = 4, 30


@contextmanager
def one_attempt() -> Iterator[None]:
    """Give up at once on the files that the work can do without."""
    token = _is_optional.set(True)
    try:
        yield
    finally:
        _is_optional.reset(token)


def cache_folder() -> Path:
    """Return PYBRAINMIX_CACHE, or else the user's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("PYBRAINMIX_CACHE") or user_cache_path("pybrainmix")).expanduser()


@dataclass(frozen=True)
class Download:
    """A file in a public repository. `repository` is "owner/name/commit"."""

    repository: str
    path: str
    sha256: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def url(self) -> str:
        return f"{HOST}/{self.repository}/{self.path}"

    def fetch(self) -> Path:
        """Return the verified file, downloading it if need be."""
        folder = os.environ.get("PYBRAINMIX_DATA")
        if folder and (local := Path(folder, self.name).expanduser()).is_file():
            if _sha256(local) != self.sha256:
                raise OSError(f"{local} has the wrong SHA-256. Replace it with {self.url}.")
            return local

        cached = cache_folder().absolute() / self.name
        with suppress(OSError):
            if _sha256(cached) == self.sha256:
                return cached
        try:
            cached.parent.mkdir(parents=True, exist_ok=True)
            with atomic(cached) as draft:
                failure = self._download(draft)
                if failure:
                    raise ConnectionError(
                        f"Could not download {self.url} ({failure}). Without a network, put "
                        f"{self.name} in a folder and set PYBRAINMIX_DATA to that folder."
                    )
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(
                f"Could not write {cached} ({error.strerror}). Set PYBRAINMIX_CACHE to a folder "
                "that you can write to."
            ) from error
        return cached

    def _download(self, target: Path) -> str | None:
        """Try until a failure proves lasting, and return it in words; or None on success."""
        import requests

        log.info("Downloading %s.", self.url)
        timeout = _OPTIONAL_TIMEOUT if _is_optional.get() else _TIMEOUT
        for pause in (*(() if HOST in _unreachable or _is_optional.get() else _PAUSES), None):
            try:
                reply = requests.get(self.url, timeout=timeout)
            except requests.RequestException as error:
                # requests marks a fault of the address itself as a ValueError.
                failure, may_pass = type(error).__name__, not isinstance(error, ValueError)
                if pause is None and isinstance(error, requests.ConnectionError):
                    _unreachable.add(HOST)
            else:
                _unreachable.discard(HOST)
                if not reply.ok:
                    failure = f"HTTP {reply.status_code} {reply.reason}".strip()
                    may_pass = reply.status_code in (408, 429) or reply.status_code >= 500
                elif hashlib.sha256(reply.content).hexdigest() != self.sha256:
                    failure, may_pass = "what arrived has the wrong SHA-256", True
                else:
                    target.write_bytes(reply.content)
                    return None
            if pause is None or not may_pass:
                break
            log.info("The download failed (%s). Trying again in %g s.", failure, pause)
            time.sleep(pause)
        return failure


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def parsed_once(key: str, parse: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Return `parse()`, kept on disk under `key`, which must change whenever the source does.

    Arrow trusts what it reads, so a copy that fails its checksum is parsed anew, unread.
    """
    digest = hashlib.sha256(f"{__version__} {key}".encode()).hexdigest()[:32]
    path = cache_folder() / "parsed" / f"{digest}.feather"
    checksum = path.with_suffix(".sha256")
    with suppress(OSError, ValueError):
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() == checksum.read_text():
            table = feather.read_feather(
                pa.BufferReader(content), use_threads=False, deduplicate_objects=False
            )
            pa.default_memory_pool().release_unused()  # For a manifest, about 100 MB.
            return table
        log.info("The cached file %s is damaged, and is made anew.", path)
    table = parse()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as draft, atomic(checksum) as draft_checksum:
            table.to_feather(draft)
            draft_checksum.write_text(_sha256(draft))
    except OSError as error:
        log.info("Could not cache a parsed file in %s: %s", path.parent, error)
    return table
