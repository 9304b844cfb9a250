"""The terms that analysts write: a column, a table, "age^2" or "dx:sex". No text is evaluated."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from pybrainmix._core.messages import listing, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import independent_columns
from pybrainmix._stats.model.design import products
from pybrainmix.tl._model.columns import Term, column_term, table_term

__all__ = ["Factor", "Names", "Term", "as_list", "factors", "margins", "require_estimable", "term"]

Names = str | Sequence[str]


class Factor(NamedTuple):
    """A column or table within a term."""

    column: str
    squared: bool = False

    def __str__(self) -> str:
        return f"{self.column}^2" if self.squared else self.column


def as_list(names: str | Collection[str] | None) -> list[str]:
    """Accept one name where several may stand."""
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def factors(adata: AnnData, name: str) -> tuple[Factor, ...]:
    """Return what a term multiplies. A column's name is always just that column."""
    known = [*adata.obs.columns, *adata.obsm]
    readings = _readings(name, known) if isinstance(name, str) else set()
    if len(readings) > 1:
        ways = sorted(" times ".join(repr(str(part)) for part in each) for each in readings)
        raise ValueError(f"The term {name!r} may mean {' or '.join(ways)}. Rename a column.")
    if not readings:
        for part in [name] if name in known else str(name).split(":"):
            require_choice("sample column", str(part).strip().removesuffix("^2"), known)
    (found,) = readings
    if len({part.column for part in found}) < len(found):
        raise ValueError(f"The term {name!r} names a column twice. Write a square as 'age^2'.")
    return found


def _readings(text: str, known: Collection[str]) -> set[tuple[Factor, ...]]:
    for spelling in (text, text.strip()):
        if spelling in known:
            return {(Factor(spelling),)}
        if spelling.endswith("^2") and spelling[:-2] in known:
            return {(Factor(spelling[:-2], squared=True),)}
    return {
        left + right
        for colon in (i for i, character in enumerate(text) if character == ":")
        for left in _readings(text[:colon], known)
        for right in _readings(text[colon + 1 :], known)
    }


def margins(parts: tuple[Factor, ...]) -> list[tuple[Factor, ...]]:
    """Return the main effects and lower interactions that are fitted with an interaction."""
    return [some for size in range(1, len(parts)) for some in combinations(parts, size)]


def term(
    adata: AnnData,
    name: str | tuple[Factor, ...],
    *,
    reference: object = None,
    technical: bool = False,
) -> Term:
    """Code a term. `reference` is a level of its first column, or maps columns to levels."""
    parts = name if isinstance(name, tuple) else factors(adata, name)
    references = reference if isinstance(reference, Mapping) else {parts[0].column: reference}
    coded = (_factor_term(adata, part, references.get(part.column), technical) for part in parts)
    return next(coded) if len(parts) == 1 else reduce(_interaction, map(_centred, coded))


def _factor_term(adata: AnnData, part: Factor, reference: object, technical: bool) -> Term:
    if part.column in adata.obs:
        technical = technical and not part.squared
        plain = column_term(adata, part.column, reference=reference, technical=technical)
    else:
        plain = table_term(adata, part.column)
    if not part.squared:
        return plain
    if plain.levels:
        raise ValueError(f"Column {plain.name!r} holds groups, so it cannot be squared.")
    squares = (plain.values - plain.values.mean(axis=0)) ** 2
    return Term(str(part), squares, [f"{label}^2" for label in plain.labels], [])


def _centred(part: Term) -> Term:
    """Within an interaction a number is centred, so that main effects hold at its mean."""
    return part if part.levels else replace(part, values=part.values - part.values.mean(axis=0))


def _interaction(left: Term, right: Term) -> Term:
    labels = [f"{first} : {second}" for first in left.labels for second in right.labels]
    return Term(f"{left.name}:{right.name}", products(left.values, right.values), labels, [])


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
