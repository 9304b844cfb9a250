"""Reading the user's sample columns."""

import pandas as pd
from anndata import AnnData

from pybrainmix._core.messages import listing, require_choice


def column(adata: AnnData, name: str) -> pd.Series:
    """Return a column of `obs` that has a value for every sample."""
    require_choice("sample column", name, adata.obs.columns)
    values = adata.obs[name]
    if (absent := values.isna()).any():
        raise ValueError(
            f"Column {name!r} has no value for {listing(values.index[absent])}. "
            "Fill it in, or leave those samples out."
        )
    return values


def groups(adata: AnnData, name: str) -> pd.Categorical:
    """Return a column as groups. Labels that differ only in case or spaces are one group."""
    values = column(adata, name)
    labels = pd.Categorical(values).remove_unused_categories()
    spelling: dict[str, str] = {}
    merged = [
        spelling.setdefault("".join(str(label).split()).casefold(), str(label).strip())
        for label in labels.categories
    ]
    return pd.Categorical([merged[code] for code in labels.codes], list(spelling.values()))
