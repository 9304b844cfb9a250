"""What `meta` is asked, and what it finds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pybrainmix._stats.model.meta import Method
from pybrainmix.workflow.biology import Biology


@dataclass(frozen=True)
class Pooling:
    """The options that bear on the tests."""

    method: Method = "reml"
    bacon: bool = False
    from_tables: bool = False
    n_resamples: int = 1000
    seed: int = 0


@dataclass(frozen=True, repr=False)
class Pooled:
    """The pooled tables, and what each cohort says of itself."""

    about: Mapping[str, Mapping[Any, Any]]
    pooling: Pooling
    sites: pd.DataFrame
    regions: pd.DataFrame | None
    biology: Biology
    warnings: list[str]

    @property
    def by_cohort(self) -> pd.DataFrame:
        """Each cohort's size and inflation, in each cell type and contrast."""
        table = pd.DataFrame(self.sites.attrs["cohorts"]).astype({"n": "Int64"})
        for key in ("model", "scale", "array", "genome_build"):
            table[key] = [self.about[name].get(key) for name in table["cohort"]]
        return table
