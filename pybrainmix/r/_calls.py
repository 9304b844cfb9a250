"""Calling our R functions, with R's conditions raised as Python's."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pybrainmix._core.messages import log, warn
from pybrainmix.r._errors import RError, RSetupError, install_command
from pybrainmix.r._session import Sexp, helpers, interrupt
from pybrainmix.r._to_r import r_list


def call(name: str, /, *args: object, **kwargs: object) -> Sexp:
    """Call a function of `r_helpers`. Arguments cross as values and are never parsed as code."""
    guarded, function, values = helpers()["guarded"], helpers()[name], arguments(*args, **kwargs)
    with _interruptible():
        answer = guarded(function, values)
    return reported(answer)


def reported(answer: Sexp) -> Sexp:
    """Pass on the conditions in what `guarded` returned, and give its value."""
    outcome = members(answer)
    if "interrupted" in outcome:
        raise KeyboardInterrupt
    for message in outcome.get("messages", ()):
        log.info("R: %s", message.strip())
    for warning in dict.fromkeys(outcome["warnings"]):
        warn(f"R: {warning}")
    if "missing" in outcome:
        package = outcome["missing"][0]
        raise RSetupError(
            f"The R package {package} is not installed. In R, run: {install_command(package)}"
        )
    if "error" in outcome:
        raise RError(f"R: {' '.join(outcome['error'])}")
    return outcome["value"]


@contextmanager
def _interruptible() -> Iterator[None]:
    """Stop R when a signal's handler raises, and raise that once R has stopped.

    While R runs, Python's handlers run inside rpy2's callbacks, which discard exceptions.
    """
    raised: list[BaseException] = []
    theirs: dict[int, Any] = {}

    def handle(number: int, frame: object) -> None:
        try:
            theirs[number](number, frame)
        except BaseException as error:
            raised.append(error)
            interrupt(True)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(signal.getsignal(number)):
                theirs[number] = signal.signal(number, handle)
    try:
        yield
    finally:
        for kind, handler in theirs.items():
            signal.signal(kind, handler)
        if raised:
            interrupt(False)  # in case R finished before it looked
            raise raised[0]


def arguments(*args: object, **kwargs: object) -> Sexp:
    """Make the R list of a call's arguments."""
    return r_list([*args, *kwargs.values()], [""] * len(args) + [*kwargs])


def members(named_list: Sexp) -> dict[str, Sexp]:
    """Return the elements of an R list by name, unconverted."""
    return dict(zip(named_list.names, named_list, strict=True)) if len(named_list) else {}


def versions(*packages: str) -> dict[str, str]:
    """Return the versions of R and of these packages."""
    found = call("package_versions", packages)
    return {name: version[0] for name, version in members(found).items()}
