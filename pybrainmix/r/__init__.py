"""The bridge to R. R starts on the first call that needs it, never on import."""

from typing import Any

from pybrainmix.r._errors import RError, RSetupError
from pybrainmix.r._export import from_anndata, from_table, write_rds
from pybrainmix.r._import import to_anndata
from pybrainmix.r._scripts import source
from pybrainmix.r._steps import apply, normalize

__all__ = [
    "RError",
    "RSetupError",
    "apply",
    "from_anndata",
    "from_table",
    "normalize",
    "source",
    "to_anndata",
    "write_rds",
]


def __getattr__(name: str) -> Any:
    """Build `converter`, an rpy2 converter, when it is first asked for, as that starts R."""
    if name == "converter":
        from pybrainmix.r._converter import complete_converter

        return complete_converter()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
