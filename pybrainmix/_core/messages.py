"""What the package says: its log, warnings, progress bars and the wording of common errors."""

import difflib
import errno
import logging
import os
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")

log = logging.getLogger("pybrainmix")

_NO_ROOM = errno.EFBIG, errno.ENOSPC, errno.EDQUOT


class Message(str):
    """Text that names options. It reads as Python, and carries the command line's wording too.

    Joining it to other text with + keeps both wordings, whereas an f-string keeps Python's alone.

    Examples
    --------
    >>> message = "Pass " + option("cell_types", "all") + "."
    >>> print(message, for_command_line(ValueError(message)))
    Pass cell_types='all'. Pass --cell-types all.
    """

    command_line: str

    def __new__(cls, python: str, command_line: str = "") -> Self:
        message = super().__new__(cls, python)
        message.command_line = command_line or python
        return message

    def __add__(self, other: str) -> "Message":
        return Message(f"{self}{other}", self.command_line + for_command_line(other))

    def __radd__(self, other: str) -> "Message":
        return Message(f"{other}{self}", other + self.command_line)


def option(name: str, value: object = None, *, flag: str | None = None) -> Message:
    """Name an option in a message. `flag` is its name on the command line, if that differs."""
    flag = "--" + (flag or name.replace("_", "-"))
    if value is None:
        return Message(f"{name}=", flag)
    typed = ",".join(value) if isinstance(value, list) else value
    return Message(f"{name}={value!r}", flag if isinstance(value, bool) else f"{flag} {typed}")


def message_of(said: object) -> str:
    """Return the text of an error or a warning, with the options that it carries."""
    text = said.args[0] if isinstance(said, BaseException) and len(said.args) == 1 else said
    return text if isinstance(text, Message) else str(said)


def for_command_line(said: object) -> str:
    """Word a text, an error or a warning for a user of the command line."""
    text = message_of(said)
    return text.command_line if isinstance(text, Message) else text


def warn(message: str) -> None:
    """Issue a UserWarning that points at the caller's line, outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("pybrainmix.", "contextlib")
    ):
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


class Damaged(ValueError):
    """A stored file that must not be taken as data."""


def damaged(path: Path, cause: str) -> Damaged:
    """Return the error for a damaged file."""
    return Damaged(f"{path} is damaged: {cause.rstrip('.')}. Copy it again, or write it anew.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever a library raises over it. Damage can raise nearly anything."""
    try:
        yield
    except (Damaged, MemoryError, PermissionError, Warning):
        raise
    except Exception as error:
        raise damaged(path, str(error) or type(error).__name__) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the file when a disk, a quota or a limit on file size leaves it no room."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.errno not in _NO_ROOM:
            raise
        named = OSError(f"Could not write {path}: {os.strerror(error.errno)}")
        named.errno = error.errno
        raise named from error


def progress(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Show a bar on a terminal or in a notebook once a step has lasted a second."""
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    shown = watched and log.isEnabledFor(logging.WARNING)
    yield from tqdm(items, label, total, leave=False, delay=1, disable=not shown)
