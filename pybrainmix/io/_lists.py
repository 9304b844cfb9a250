"""Lists of probes."""

import re
from pathlib import Path

from pybrainmix._core.delimited import MAX_HELD_TEXT, sources
from pybrainmix._core.text import at_most

_WORD = re.compile(r"""[^\s,;|"']+""")


def read_names(path: Path, encoding: str = "utf-8") -> list[str]:
    """Return each word of a file or workbook once, so that its layout does not matter."""
    pieces = (piece for source in sources(path, encoding) for piece in source.pieces())
    found = (
        word for piece in at_most(MAX_HELD_TEXT, pieces, path) for word in _WORD.findall(piece)
    )
    if not (words := list(dict.fromkeys(found))):
        raise ValueError(f"{path} is empty. It should list probes.")
    return words
