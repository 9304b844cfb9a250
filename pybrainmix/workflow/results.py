"""What the commands hand to the report."""

from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from pybrainmix.workflow.pipeline import Analysis


@dataclass(frozen=True)
class Results:
    """What `run`, `qc` or `demo` has found. For `qc`, the last three are None."""

    source: str
    """The input's name."""
    screened: AnnData
    """All samples as they came in, after `pp.qc`: `X` at a few thousand probes, and no layers."""
    adata: AnnData
    """The data at the end, with every step on record. Its matrices may be Dask arrays."""
    warnings: list[str]
    analysis: Analysis | None = None
    sites: pd.DataFrame | None = None
    regions: pd.DataFrame | None = None
