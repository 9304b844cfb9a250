"""Tables that refine a step, and without which it still works offline."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from pybrainmix._core.downloads import Download, parsed_once
from pybrainmix._core.messages import listing, log, message_of


def supplement(
    what: str, files: Sequence[Download], parse: Callable[[], pd.DataFrame]
) -> pd.DataFrame | None:
    """Return `parse()`, cached; or say that `what` is left out, if its files cannot be had.

    Where PYBRAINMIX_DATA stands in for the network, nothing is downloaded.
    """

    def parse_at_hand() -> pd.DataFrame:
        if folder := os.environ.get("PYBRAINMIX_DATA"):
            absent = [f.name for f in files if not Path(folder, f.name).expanduser().is_file()]
            if absent:
                raise FileNotFoundError(f"PYBRAINMIX_DATA lacks {listing(absent)}.")
        return parse()

    try:
        return parsed_once(" ".join([what, *(file.sha256 for file in files)]), parse_at_hand)
    except OSError as error:
        log.warning("Going on without %s. %s", what, message_of(error))
        return None
