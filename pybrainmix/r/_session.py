"""The embedded R: starting it safely, taking turns at it, and loading our R functions.

The bridge uses rpy2's low-level interface alone. That has no converters, so the user's own are
neither consulted nor changed, and every thread behaves alike.
"""

import os
import sys
import threading
import warnings
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from pybrainmix._stats import Array
from pybrainmix.r._errors import RSetupError
from pybrainmix.r.diagnosis import diagnose

P = ParamSpec("P")
T = TypeVar("T")

Sexp = Any
"""An R object, as rpy2 holds it."""

# For each type of vector: its elements, and the function of R's C interface that points to them.
_MEMORY = {
    "LGLSXP": ("i4", "LOGICAL"),
    "INTSXP": ("i4", "INTEGER"),
    "REALSXP": ("f8", "REAL"),
    "CPLXSXP": ("c16", "COMPLEX"),
    "RAWSXP": ("u1", "RAW"),
}
_LIBRARY_PATH = "LD_LIBRARY_PATH"
_starting = threading.Lock()


def rinterface() -> Any:
    """Return `rpy2.rinterface`, with R running."""
    with _starting:
        return _start()


@cache
def _start() -> Any:
    embedded = sys.modules.get("rpy2.rinterface_lib.embedded")
    if embedded and embedded.isinitialized():
        return import_module("rpy2.rinterface")
    if problem := diagnose().problem:
        raise RSetupError(f"Cannot use R. {problem.subject}: {problem.state}. {problem.remedy}")
    libraries = os.environ.get(_LIBRARY_PATH)
    ri = import_module("rpy2.rinterface")
    # A workspace left in the working folder is not ours to load.
    ri.embedded.set_initoptions((*ri.embedded.get_initoptions(), "--no-restore"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "R is not initialized by the main thread")
        ri.initr()
    # rpy2 exports R's library path. That cannot affect this process any more, but it makes child
    # processes, such as Dask's workers, load the system's libpython in place of their own.
    os.environ.pop(_LIBRARY_PATH, None)
    if libraries is not None:
        os.environ[_LIBRARY_PATH] = libraries
    return ri


def in_r(function: Callable[P, T]) -> Callable[P, T]:
    """Start R, and hold it for the whole of each call: R has one thread's worth of state."""

    @wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        with rinterface().openrlib.rlock:
            return function(*args, **kwargs)

    return locked


def base(name: str) -> Sexp:
    """Return a function of base R."""
    return rinterface().baseenv[name]


def interrupt(pending: bool) -> None:
    """Set the flag at which R stops what it is doing, as its own handler of Ctrl-C does."""
    flag = "UserBreak" if os.name == "nt" else "R_interrupts_pending"
    setattr(sys.modules["rpy2.rinterface_lib.openrlib"].rlib, flag, int(pending))


def view(sexp: Sexp) -> Array:
    """Return a vector's memory as a flat array, which does not keep the vector alive."""
    dtype, accessor = _MEMORY[sexp.typeof.name]
    if not len(sexp):
        return np.empty(0, dtype)
    library = rinterface().openrlib
    start = getattr(library, accessor)(library.ffi.cast("SEXP", sexp.rid))
    return np.frombuffer(library.ffi.buffer(start, len(sexp) * np.dtype(dtype).itemsize), dtype)


def helpers_folder() -> Path:
    """Return the R package: inside the wheel, or beside the Python package in a checkout."""
    here = Path(__file__).parent
    return here / "r_helpers" if (here / "r_helpers").is_dir() else here.parents[1] / "r_helpers"


@cache
def helpers() -> Sexp:
    """Load our R functions into an environment of their own, so that nothing is installed."""
    namespace = base("new.env")(parent=base(".BaseNamespaceEnv"))
    for path in sorted((helpers_folder() / "R").glob("*.R")):
        base("eval")(rinterface().parse(path.read_text("utf-8")), namespace)
    return namespace
