"""DNA methylation in brain tissue: from IDAT files to cell-type-specific regions.

The namespaces load on first use, so importing the package is instant and never starts R.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pybrainmix import datasets, io, panels, pl, pp, r, tl
    from pybrainmix.workflow.run import run

__version__ = "0.2.0"
__all__ = ["datasets", "io", "panels", "pl", "pp", "r", "run", "tl"]


def __getattr__(name: str) -> Any:
    if name == "run":
        return import_module(f"{__name__}.workflow.run").run
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def load_ipython_extension(ipython: Any) -> None:
    """Let `%%R` cells take and return AnnData objects, after `%load_ext pybrainmix`."""
    import_module("pybrainmix.r._notebook").load(ipython)
