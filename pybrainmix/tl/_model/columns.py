"""From one column of `obs`, or one table of `obsm`, to the columns of a linear model."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted

from pybrainmix._core import obs
from pybrainmix._core.messages import listing, log, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import independent_columns

_BATCH = re.compile(
    r"(?i)(?<![a-z])(slide|plate|batch|(bead)?chip|sentrix|cohort|barcode|array)(id)?(?![a-z])"
)
_MEASUREMENT = re.compile(r"(?i)(?<![a-z])(age|pmi|pmd|rin|ph|interval|delay)(?![a-z])")
_MOST_NUMBERED_GROUPS = 8
# Illumina numbers its slides with 10 or 12 digits.
_SMALLEST_BARCODE, _SMALLEST_SLIDE = 10**5, 10**9


@dataclass(frozen=True)
class Term:
    """Part of a model: a number as it is, or one indicator for each level but the reference.

    `labels` names the columns of `values`, as "age" or "case vs control". `levels` lists the
    groups, the reference first, and is empty for anything else.
    """

    name: str
    values: Array
    labels: list[str]
    levels: list[str]


def column_term(
    adata: AnnData, name: str, *, reference: object = None, technical: bool = False
) -> Term:
    """Code a column. A number is continuous, unless it is an identifier or has a `reference`."""
    values = obs.column(adata, name)
    if values.nunique() < 2:
        raise ValueError(f"Column {name!r} is {values.iloc[0]} for every sample. Leave it out.")
    is_number = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    if is_number and (infinite := ~np.isfinite(values)).any():
        raise ValueError(f"Column {name!r} is infinite for {listing(values.index[infinite])}.")
    is_identifier = _is_identifier(name, values, technical)
    if is_number and reference is None and not is_identifier:
        return Term(name, values.to_numpy(float)[:, None], [name], [])

    groups = obs.groups(adata, name)
    if not (is_number or is_identifier or _BATCH.search(name)):
        _refuse_numbers_as_text(name, groups.categories)
    levels = list(groups.categories)
    if len(levels) < 2:
        raise ValueError(f"Column {name!r} is {levels[0]} for every sample. Leave it out.")
    if not _has_chosen_order(values):
        levels = levels if is_number else natsorted(levels)
        reference = obs.usual_reference(levels) if reference is None else reference
    first = levels[0] if reference is None else require_level(name, reference, levels)
    others = [level for level in levels if level != first]
    indicators = np.column_stack([groups == level for level in others]).astype(float)
    return Term(name, indicators, [f"{level} vs {first}" for level in others], [first, *others])


def table_term(adata: AnnData, name: str) -> Term:
    """Code a table of `obsm`, less any column that the others fix, as the last proportion is."""
    table = pd.DataFrame(adata.obsm[name], adata.obs_names).rename(columns=str)
    if len(text := table.columns.difference(table.select_dtypes(["number", "bool"]).columns)):
        raise ValueError(f"obsm[{name!r}] must hold numbers alone, but has {listing(text)}.")
    values = table.to_numpy(float, na_value=np.nan)
    if (absent := ~np.isfinite(values).all(axis=1)).any():
        raise ValueError(f"obsm[{name!r}] is not finite for {listing(table.index[absent])}.")
    # Proportions stored in single precision sum to one only to about seven digits.
    kept = independent_columns(np.column_stack([np.ones(len(values)), values]), None, 1e-5)[1:]
    if not kept.any():
        raise ValueError(f"obsm[{name!r}] is the same for every sample. Leave it out.")
    if not kept.all():
        log.info("In %s, %s follows from the other columns.", name, listing(table.columns[~kept]))
    return Term(name, values[:, kept], list(table.columns[kept]), [])


def find_level(given: object, levels: list[str]) -> str | None:
    """Return the level that is meant, whatever its letter case, or None."""
    text = str(given).strip()
    by_key = {level.casefold().removesuffix(".0"): level for level in levels}
    return text if text in levels else by_key.get(text.casefold().removesuffix(".0"))


def require_level(name: str, given: object, levels: list[str]) -> str:
    """Return the level that is meant, or say which there are."""
    level = find_level(given, levels)
    require_choice(f"level of {name}", given if level is None else level, levels)
    return str(level)


def _has_chosen_order(values: pd.Series) -> bool:
    """Tell an order that someone chose from the sorting that pandas and `write_h5ad` apply."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return False
    labels = [str(label) for label in values.cat.categories]
    return bool(values.cat.ordered) or labels not in (sorted(labels), natsorted(labels))


def _is_identifier(name: str, values: pd.Series, technical: bool) -> bool:
    """Tell whether whole numbers name groups: by the column's name, or by how they repeat."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").astype(float)
    if not (numbers % 1 == 0).all():
        return False
    if _BATCH.search(name):
        return True
    each = len(numbers) / numbers.nunique()
    if numbers.min() >= _SMALLEST_BARCODE:
        return each >= (1.25 if technical or numbers.min() >= _SMALLEST_SLIDE else 3)
    return technical and each >= 2.5 and not _MEASUREMENT.search(name)


def _refuse_numbers_as_text(name: str, levels: pd.Index) -> None:
    numbers = pd.to_numeric(levels, errors="coerce").notna()
    if numbers.sum() > max(_MOST_NUMBERED_GROUPS, len(levels) / 2):
        words = f", because of {listing(levels[~numbers], 3)}" if not numbers.all() else ""
        raise ValueError(
            f"Column {name!r} holds numbers but is text{words}. Make it numeric or, if these "
            "are groups, start each label with a letter."
        )
