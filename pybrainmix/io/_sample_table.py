"""The user's table of samples, in whatever form, for joining to data that is already read."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

from pybrainmix._core import container
from pybrainmix._core.files import PathLike
from pybrainmix._core.samples import join
from pybrainmix.io._cells import tidy_labels
from pybrainmix.io._sheet import read_samples


def sample_table(given: PathLike | pd.DataFrame, encoding: str) -> pd.DataFrame:
    """Return a DataFrame, a text table, a workbook or a series matrix with its labels tidied."""
    if isinstance(given, pd.DataFrame):
        return tidy_labels(given)
    table = read_samples(path := Path(given).expanduser(), encoding)
    if table is None:
        raise ValueError(f"{path} is not a table of samples: it has no header and rows.")
    return table


def with_samples(
    adata: AnnData, given: PathLike | pd.DataFrame, encoding: str = "utf-8"
) -> AnnData:
    """Join the user's table to `obs`. Samples without a row are left out, with a warning."""
    return container.with_obs(adata, join(adata.obs, sample_table(given, encoding)))
