"""From columns of `obs` to the columns of a linear model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import obs
from pybrainmix._core.messages import listing, log, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.linear import independent_columns

_BATCH = re.compile(r"(?i)(?<![a-z])(slide|plate|batch|chip|sentrix|cohort)(?![a-z])")
_MOST_NUMBERED_GROUPS = 8

Names = str | Sequence[str]


@dataclass(frozen=True)
class Term:
    """A column of `obs` in a model: itself if it is a number, else one indicator per other level.

    `labels` names the columns of `values`, as "age" or "case vs control". `levels` lists the
    groups, the reference first, and is empty for a number.
    """

    name: str
    values: Array
    labels: list[str]
    levels: list[str]


def as_list(names: Names | None) -> list[str]:
    """Accept one name where several may stand."""
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def term(adata: AnnData, name: str, *, reference: object = None) -> Term:
    """Code a column. A number is continuous, unless it numbers batches or has a `reference`."""
    values = obs.column(adata, name)
    if values.nunique() < 2:
        raise ValueError(f"Column {name!r} is {values.iloc[0]} for every sample. Leave it out.")
    is_number = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    if is_number and (infinite := ~np.isfinite(values)).any():
        raise ValueError(f"Column {name!r} is infinite for {listing(values.index[infinite])}.")
    is_batch = bool(_BATCH.search(name))
    if is_number and reference is None and not (is_batch and (values % 1 == 0).all()):
        return Term(name, values.to_numpy(float)[:, None], [name], [])

    groups = obs.groups(adata, name)
    levels = list(groups.categories)
    if not is_number and not is_batch:
        _refuse_numbers_as_text(name, groups.categories)
    if len(levels) < 2:
        raise ValueError(f"Column {name!r} is {levels[0]} for every sample. Leave it out.")
    first = _reference(name, levels, reference, isinstance(values.dtype, pd.CategoricalDtype))
    others = [level for level in levels if level != first]
    indicators = np.column_stack([groups == level for level in others]).astype(float)
    return Term(name, indicators, [f"{level} vs {first}" for level in others], [first, *others])


def variable_term(adata: AnnData, name: str, reference: object = None) -> Term:
    """Code the variable of interest, and log how its effects are to be read."""
    coded = term(adata, name, reference=reference)
    if coded.levels:
        log.info(
            "Effects of %s are differences from the reference level %r.", name, coded.levels[0]
        )
    else:
        log.info("Effects of %s are per unit.", name)
    return coded


def _refuse_numbers_as_text(name: str, levels: pd.Index) -> None:
    numbers = pd.to_numeric(levels, errors="coerce").notna()
    if numbers.sum() > max(_MOST_NUMBERED_GROUPS, len(levels) / 2):
        words = f", because of {listing(levels[~numbers], 3)}" if not numbers.all() else ""
        raise ValueError(
            f"Column {name!r} holds numbers but is text{words}. Make it numeric or, if these "
            "are groups, start each label with a letter."
        )


def _reference(name: str, levels: list[str], given: object, has_order: bool) -> str:
    if given is not None:
        by_key = {level.casefold().removesuffix(".0"): level for level in levels}
        chosen = by_key.get(str(given).strip().casefold().removesuffix(".0"), given)
        require_choice(f"level of {name}", chosen, levels)
        return str(chosen)
    return levels[0] if has_order else obs.usual_reference(levels)


def require_estimable(design: Array, names: Sequence[str], remedy: str = "") -> None:
    """Refuse a design that leaves no residual, or has a column that follows from the others.

    `names` gives the term of each column.
    """
    n, q = design.shape
    if n <= q:
        raise ValueError(
            f"{n} samples are too few for a model with {q} columns "
            f"({listing(dict.fromkeys(names))}). Use fewer covariates or cell types.{remedy}"
        )
    kept = independent_columns(design)
    if not kept.all():
        j = int(np.argmin(kept))
        shares = np.linalg.lstsq(design[:, :j], design[:, j])[0] * np.abs(design[:, :j]).max(axis=0)
        involved = np.flatnonzero(np.abs(shares) > 1e-6 * np.abs(shares).max(initial=0))
        others = dict.fromkeys(names[i] for i in involved.tolist() if names[i] != names[j])
        cause = f"follows from {listing(others)}" if others else "does not vary"
        raise ValueError(
            f"The model cannot be fitted: {names[j]} {cause}. Leave out a redundant column.{remedy}"
        )
