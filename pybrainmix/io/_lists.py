"""Lists of probes."""

import re
from pathlib import Path

from pybrainmix.io._text import sources


def read_names(path: Path) -> list[str]:
    """Return every word of a file or workbook, so that its layout does not matter."""
    words = []
    for source in sources(path):
        with source.open() as stream:
            words += re.findall(r"""[^\s,;|"']+""", stream.read().decode("utf-8-sig"))
    if not words:
        raise ValueError(f"{path} is empty. It should list probes.")
    return words
