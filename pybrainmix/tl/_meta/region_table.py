"""The table of pooled regions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybrainmix._core.genome import Genome
from pybrainmix._stats import Array
from pybrainmix._stats.model.meta import Method
from pybrainmix._stats.regions.runs import Runs
from pybrainmix.tl._meta import pooling
from pybrainmix.tl._meta.align import Effects
from pybrainmix.tl._model.region_table import region_table


class _Tracks(NamedTuple):
    labels: pd.DataFrame

    def effect_names(self, effect: Array) -> dict[str, Any]:
        return {name: column.array.take(effect) for name, column in self.labels.items()}


def pooled_regions(
    sites: pd.DataFrame,
    genome: Genome,
    tracks: pd.DataFrame,
    runs: Runs,
    names: Sequence[str],
    effects: Effects,
    method: Method,
    tests: Mapping[str, Array],
) -> pd.DataFrame:
    """Describe runs, given each cohort's effect in them. `tracks` has the labels of each track."""
    result = pooling.pooled(effects, method)
    table = region_table(
        sites,
        genome,
        _Tracks(tracks),
        runs._replace(total=result.estimate * runs.size),
        **tests,
        se=result.se,
        df=result.df,
        **pooling.summary_columns(effects, result),
    )
    return table.assign(**pooling.cohort_columns(names, effects, result.tau2))


def stacked(tables: Sequence[pd.DataFrame], attrs: dict[str, Any]) -> pd.DataFrame:
    """Join the tables of the strata, each with its strongest region first."""
    ordered = [each.sort_values("score", ascending=False, kind="stable") for each in tables]
    table = pd.concat([each for each in ordered if len(each)] or ordered[:1], ignore_index=True)
    if not np.isfinite(table["df"]).any():
        del table["df"]
    table = table.astype(dict.fromkeys({"stratum", "cell_type", "contrast"} & {*table}, "category"))
    table.attrs = attrs
    return table
