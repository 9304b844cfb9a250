"""Joining a sample table to a stored object's `obs`."""

import pandas as pd

from pybrainmix._core.files import PathLike
from pybrainmix._core.samples import join
from pybrainmix._stats import Array
from pybrainmix.io._sample_table import sample_table


def add_samples(obs: pd.DataFrame, given: PathLike | pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """Return the samples that the table has rows for, and their mask."""
    joined = join(obs, sample_table(given, "utf-8"))
    return joined, obs.index.isin(joined.index)
