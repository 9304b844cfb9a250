"""Other people's data: found in PYBRAINMIX_DATA, or downloaded once from a pinned commit."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pybrainmix import __version__
from pybrainmix._core.files import atomic
from pybrainmix._core.messages import log

HOST = "https://raw.githubusercontent.com"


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
            if hashlib.sha256(local.read_bytes()).hexdigest() != self.sha256:
                raise OSError(f"{local} has the wrong SHA-256. Replace it with {self.url}.")
            return local

        import pooch

        try:
            return Path(pooch.retrieve(self.url, self.sha256, self.name, cache_folder()))
        except (OSError, ValueError) as error:
            raise OSError(
                f"Could not download {self.url} ({type(error).__name__}). Without a network, "
                f"put {self.name} in a folder and set PYBRAINMIX_DATA to that folder."
            ) from error


def parsed_once(key: str, parse: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Return `parse()`, kept on disk under `key`, which must change whenever the source does."""
    digest = hashlib.sha256(f"{__version__} {key}".encode()).hexdigest()[:32]
    path = cache_folder() / "parsed" / f"{digest}.feather"
    with suppress(OSError, ValueError):
        return pd.read_feather(path)
    table = parse()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as draft:
            table.to_feather(draft)
    except OSError as error:
        log.info("Could not cache a parsed file in %s: %s", path.parent, error)
    return table
