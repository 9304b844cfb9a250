"""What holds while any command runs: where its messages go, and how it ends on SIGTERM."""

import atexit
import gc
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from pybrainmix._core.messages import for_command_line, log, message_of

HARMLESS_IN_FIGURES = "Glyph |Matplotlib currently does not|Tight layout"
_OBJECTS_PER_COLLECTION = 100_000
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)
_command_line = ContextVar("command_line", default=False)


class Terminated(SystemExit):
    """SIGTERM, as an exception, so that drafts are removed on the way out."""


@contextmanager
def running(*, quiet: bool = False, command_line: bool = False) -> Iterator[list[str]]:
    """Show the log, and yield the warnings so far. Within another command, join that one."""
    if (said := _warnings.get()) is not None:
        yield said
        return
    with ExitStack() as stack:
        stack.callback(log.setLevel, log.level)
        if command_line or not log.hasHandlers():
            stack.enter_context(_printed_log(command_line))
        # Python's default spends a twentieth of a run looking through the libraries for garbage.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        if command_line:
            atexit.register(gc.freeze)
        if quiet:
            log.setLevel(logging.ERROR)
        said = stack.enter_context(_collected_warnings(quiet, command_line))
        stack.callback(_warnings.reset, _warnings.set(said))
        stack.callback(_command_line.reset, _command_line.set(command_line))
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _terminate))
        yield said


def is_command() -> bool:
    """Tell whether the work was started from the command line."""
    return _command_line.get()


def _terminate(number: int, _: object) -> None:
    # A second signal must not interrupt the tidying up after the first.
    if not isinstance(sys.exception(), Terminated):
        raise Terminated(128 + number)


@contextmanager
def _printed_log(command_line: bool) -> Iterator[None]:
    """Print the log as plain lines, each once."""
    handler, printed = logging.StreamHandler(), set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in printed
        printed.add(record.getMessage())
        if command_line:
            record.msg = for_command_line(record.msg)
        return new

    handler.addFilter(is_new)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def _collected_warnings(quiet: bool, command_line: bool) -> Iterator[list[str]]:
    """Keep each warning for the report. The command line logs it; in Python it stays a warning."""
    said: list[str] = []
    show_as_usual = warnings.showwarning

    def show(message: Warning | str, *place: Any, **more: Any) -> None:
        text = for_command_line(message) if command_line else str(message)
        if text in said:
            return
        said.append(text)
        if command_line:
            log.warning("Warning: " + message_of(message))
        elif not quiet:
            show_as_usual(message, *place, **more)

    with warnings.catch_warnings():
        if command_line or quiet:
            warnings.simplefilter("default", UserWarning)
        # Set here, since threads that write files meanwhile can undo a filter set while drawing.
        warnings.filterwarnings("ignore", HARMLESS_IN_FIGURES)
        warnings.showwarning = show
        yield said
