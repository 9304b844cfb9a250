"""What the package says: its log, warnings, progress bars and the wording of common errors."""

import difflib
import logging
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("pybrainmix")


def warn(message: str) -> None:
    """Issue a UserWarning that points at the caller's line, outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("pybrainmix."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


def listing(items: Collection[object], limit: int = 10) -> str:
    """Join items for a message: "a, b and 3 more"."""
    shown = ", ".join(map(str, islice(items, limit)))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def require_choice(what: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not among the choices, and suggest the nearest."""
    options = list(choices)
    if value in options:
        return
    by_lower = {str(option).lower(): option for option in options}
    close = difflib.get_close_matches(str(value).lower(), by_lower, n=1)
    hint = f" Did you mean {by_lower[close[0]]!r}?" if close else ""
    raise ValueError(f"Unknown {what} {value!r}.{hint} Choose from: {listing(options, 30)}.")


def progress(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Show a bar on a terminal or in a notebook once a step has lasted a second."""
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    shown = watched and log.isEnabledFor(logging.WARNING)
    yield from tqdm(items, label, total, leave=False, delay=1, disable=not shown)
