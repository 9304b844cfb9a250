"""Helpers that the tests share."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

SHARED = Path(os.environ.get("PYBRAINMIX_SHARED") or Path(__file__).parents[2] / "shared")


def table(path):
    """Read a CSV file whose first column names the rows."""
    return pd.read_csv(path, index_col=0).rename_axis(None)


def as_adata(betas, obs=None, var=None, **layers):
    """Make an AnnData from probes × samples tables."""
    return AnnData(
        np.ascontiguousarray(betas.T, np.float32),
        obs=pd.DataFrame(index=betas.columns) if obs is None else obs,
        var=pd.DataFrame(index=betas.index) if var is None else var,
        layers={name: np.ascontiguousarray(layer.T, np.float32) for name, layer in layers.items()},
    )


def assert_matches(adata, expected, *, atol, layer=None):
    """Compare X, or a layer, by name with a probes × samples table."""
    ours = adata.to_df(layer).T.loc[expected.index, expected.columns]
    np.testing.assert_allclose(ours, expected, rtol=0, atol=atol)
