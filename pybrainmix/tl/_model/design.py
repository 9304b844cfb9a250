"""From the options that describe a design to its plain arrays, checked before any long work."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import obs
from pybrainmix._core.messages import listing, log, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import Groups, independent_columns
from pybrainmix._stats.model.design import Design
from pybrainmix.tl._model.composition import CellTypes, composition
from pybrainmix.tl._model.contrasts import contrast_matrix
from pybrainmix.tl._model.terms import (
    Factor,
    Names,
    Term,
    as_list,
    factors,
    margins,
    require_estimable,
    term,
)

Model = Literal["M1", "M2", "M3"]
Method = Literal["calibrated", "ols"]

_MOST_WRITTEN_OUT = 4


@dataclass(frozen=True)
class Options:
    """A design as the user states it. `tl.fit` describes each field."""

    variable: str
    covariates: Names = ()
    technical: Names = ()
    model: Model = "M2"
    method: Method = "calibrated"
    cell_types: CellTypes = None
    block: str | None = None
    reference: object = None
    contrasts: Names = ()

    def __post_init__(self) -> None:
        require_choice("model", self.model, get_args(Model))
        require_choice("method", self.method, get_args(Method))
        for name in ("covariates", "technical", "contrasts"):
            object.__setattr__(self, name, tuple(as_list(getattr(self, name))))
        names = [*self.terms, *as_list(self.block)]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"{listing(repeated)} stands more than once in the model.")

    @property
    def terms(self) -> list[str]:
        """The variable, the covariates and the technical terms."""
        return [self.variable, *self.covariates, *self.technical]

    def columns(self, samples: AnnData) -> list[str]:
        """Name the columns of `obs` and the tables of `obsm` that the design reads."""
        if self.block is not None:
            require_choice("sample column", self.block, samples.obs.columns)
        used = [part.column for name in self.terms for part in factors(samples, name)]
        return list(dict.fromkeys([*used, *as_list(self.block)]))


@dataclass(frozen=True)
class Study:
    """A design with its names. It has an effect for each contrast and cell type, in that order."""

    design: Design
    samples: pd.Index
    variable: Term
    covariates: list[Term]
    by_type: list[Term]
    proportions: list[str]
    contrasts: list[str]
    blocks: Array | None

    @property
    def cell_types(self) -> list[str]:
        """What the effects are in."""
        return self.proportions if self.design.specific else ["bulk"]

    def effect_names(self, effect: Array) -> dict[str, pd.Categorical]:
        """Return the columns `cell_type` and `contrast` for effects given by number."""
        contrast, cell_type = np.divmod(effect, len(self.cell_types))
        return {
            "cell_type": pd.Categorical.from_codes(cell_type, self.cell_types),
            "contrast": pd.Categorical.from_codes(contrast, self.contrasts),
        }

    def matrix(self) -> Array:
        """Return the design with a centred column for each absorbed group but the first."""
        if self.design.groups is None:
            return self.design.matrix
        levels = self.covariates[-1].values
        place = self.design.weights.shape[1] + self.design.covariates.shape[1]
        return np.insert(self.design.matrix, [place], levels - levels.mean(axis=0), axis=1)

    def column_names(self, *, detailed: bool = True) -> list[str]:
        """Name each column of the design matrix or, unless `detailed`, the term that it is of."""

        def names(terms: list[Term], types: list[str] | None = None) -> list[str]:
            plain = [
                f"{t.name} [{label}]" if detailed and label != t.name else t.name
                for t in terms
                for label in t.labels
            ]
            return plain if types is None else [f"{n} in {kind}" for n in plain for kind in types]

        by_type = np.array(names(self.by_type, self.proportions[1:]), object)
        return [
            *self.proportions,
            *names(self.covariates),
            *by_type[self.design.usable_products],
            *(f"factor_{i + 1}" for i in range(self.design.n_factors)),
            *names([self.variable], self.proportions if self.design.specific else None),
        ]


def study(samples: AnnData, options: Options) -> Study:
    """Code a design, and refuse one that cannot be fitted."""
    tested = factors(samples, options.variable)
    reference = options.reference
    references = reference if isinstance(reference, Mapping) else {tested[0].column: reference}
    for column in references:
        require_choice("column of the model", column, options.columns(samples))
    variable = term(samples, tested, reference=references)
    own, biological, technical = _other_terms(samples, options, tested, references)
    if options.model == "M1":
        weights = pd.DataFrame({"the intercept": 1.0}, samples.obs_names)
    else:
        weights = composition(samples, options.cell_types)

    def stack(terms: list[Term]) -> Array:
        values = np.hstack([np.empty((samples.n_obs, 0)), *(t.values for t in terms)])
        return values - values.mean(axis=0)

    blocks = None if options.block is None else _blocks(samples, options.block)
    # The batch with the most levels goes last, and is absorbed.
    technical.sort(key=lambda each: len(each.levels))
    specific, covariates, groups = options.model == "M2", own + biological + technical, None
    if technical and len(technical[-1].levels) > _MOST_WRITTEN_OUT:
        levels = technical[-1].values
        groups = Groups(np.where(levels.any(axis=1), levels.argmax(axis=1) + 1, 0))
    # An interaction within a cell type means nothing without its main effects in that type.
    by_type = (own + biological if options.method == "calibrated" else own) if specific else []
    contrasts, labels = contrast_matrix(variable, list(options.contrasts))
    design = Design(
        weights.to_numpy(),
        variable.values,
        stack(covariates[: -1 if groups else None]),
        stack(by_type),
        specific,
        contrasts,
        groups=groups,
    )
    planned = Study(
        design,
        samples.obs_names,
        variable,
        covariates,
        by_type,
        list(weights),
        labels,
        blocks,
    )
    remedy = " Name batches as technical: those take one column, not one per cell type."
    if design.rank >= samples.n_obs or not independent_columns(design.matrix, groups).all():
        require_estimable(
            planned.matrix(), planned.column_names(detailed=False), remedy * bool(by_type)
        )
    if variable.levels and not options.contrasts:
        first = variable.levels[0]
        log.info("Effects of %s are differences from the reference level %r.", variable.name, first)
    elif labels == [variable.name]:
        log.info("Effects of %s are per unit.", variable.name)
    return planned


def _other_terms(
    samples: AnnData, options: Options, tested: tuple[Factor, ...], references: Mapping[str, object]
) -> tuple[list[Term], ...]:
    """Return the variable's own main effects, the covariates and the technical terms."""
    seen = {frozenset(tested)}
    as_technical = {part for name in options.technical for part in factors(samples, name)}

    def coded(wanted: list[tuple[Factor, ...]]) -> list[Term]:
        terms = []
        for parts in wanted:
            if frozenset(parts) not in seen:
                seen.add(frozenset(parts))
                technical = len(parts) == 1 and parts[0] in as_technical
                terms.append(term(samples, parts, reference=references, technical=technical))
        return terms

    def with_margins(names: Names) -> list[tuple[Factor, ...]]:
        written = [factors(samples, name) for name in names]
        for parts in written:
            if set(tested) < set(parts):
                _say_where_the_effect_holds(samples, tested, parts, references)
        return [each for parts in written for each in (*margins(parts), parts)]

    wanted = margins(tested), with_margins(options.covariates), with_margins(options.technical)
    return tuple(map(coded, wanted))


def _say_where_the_effect_holds(
    samples: AnnData,
    tested: tuple[Factor, ...],
    interaction: tuple[Factor, ...],
    references: Mapping[str, object],
) -> None:
    variable = ":".join(map(str, tested))
    for part in (part for part in interaction if part not in tested):
        other = term(samples, (part,), reference=references)
        where = other.levels[0] if other.levels else "at its mean"
        log.info("The effect of %s is that where %s is %s.", variable, part, where)


def _blocks(samples: AnnData, name: str) -> Array | None:
    codes = np.asarray(obs.groups(samples, name).codes, int)
    if codes.max() + 1 == len(codes):
        return None
    if codes.max() < 2:
        raise ValueError(f"Column {name!r} has under three blocks. Name it as a covariate instead.")
    return codes
