"""What `run` is asked to test, and how to check quality on the way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import pandas as pd
from anndata import AnnData

from pybrainmix._core import obs
from pybrainmix._core.messages import option, require_choice
from pybrainmix.panels import Panel
from pybrainmix.pp._qc import CHECKS
from pybrainmix.tl._deconvolve import column_names
from pybrainmix.tl._model.betas import Scale
from pybrainmix.tl._model.composition import CellTypes, merged_types
from pybrainmix.tl._model.design import Model, Options
from pybrainmix.tl._model.samples import Missing, studies

Normalisation = Literal["dasen", "adjusted_dasen", "funnorm", "bmiq", "noob", "none"]

SORTING = "sorting"
"""The check that `run` adds to those of `pp.qc`."""
FROM_ALL_MODELS = "best_estimates", "model_proportions", "model_cetygo"
"""The tables that take every published brain model."""
_ESTIMATES = "proportions", "cetygo", *FROM_ALL_MODELS


def normalisation(name: str) -> Normalisation:
    """Read a method's name in any case, and with or without a mark between its words."""
    known: dict[str, Normalisation] = {obs.plain_name(x): x for x in get_args(Normalisation)}
    if obs.plain_name(name) not in known:
        require_choice("normalisation", name, known.values())
    return known[obs.plain_name(name)]


def estimates_in(terms: list[str]) -> set[str]:
    """Return the results of deconvolution that some terms name."""
    parts = {part.strip().removesuffix("^2") for term in terms for part in term.split(":")}
    return parts.intersection(_ESTIMATES)


@dataclass(frozen=True)
class Checks:
    """The options of quality control."""

    sex: str | None = None
    sex_codes: Mapping[Any, str] | None = None
    donor: str | None = None
    age: str | None = None
    skip: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name in self.skip:
            require_choice("check", name, (*CHECKS, SORTING))

    @property
    def for_qc(self) -> dict[str, Any]:
        """Those arguments of `pp.qc` that are set."""
        given = vars(self) | {"skip": [name for name in self.skip if name != SORTING]}
        return {name: value for name, value in given.items() if value}

    def check(self, samples: pd.DataFrame) -> None:
        """Refuse columns that the samples lack."""
        for name in filter(None, (self.sex, self.donor, self.age)):
            require_choice("sample column", name, samples.columns)


@dataclass(frozen=True)
class Analysis:
    """The options of `run` that bear on the tests."""

    variable: str
    covariates: list[str] = field(default_factory=list)
    technical: list[str] = field(default_factory=list)
    model: Model = "M2"
    cell_types: CellTypes = None
    block: str | None = None
    independent_samples: bool = False
    reference: object = None
    contrasts: list[str] = field(default_factory=list)
    by: str | None = None
    missing: Missing = "error"
    test_scale: Scale = "beta"
    sorted: str | None = None
    panel: Panel | None = None
    """By default the input's own proportions, or else the first brain model."""
    normalize: Normalisation | None = None
    """By default dasen, adjusted where the sexes are mixed, and only for raw intensities."""
    keep_masked_probes: bool = False
    n_resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value, least in (("resamples", self.n_resamples, 1), ("seed", self.seed, 0)):
            if value < least:
                raise ValueError(option(name) + f" must be at least {least}, but is {value}.")
        Options(self.variable, **self.design)
        require_choice("scale to test on", self.test_scale, get_args(Scale))
        if self.test_scale == "m" and self.model == "M2":
            raise ValueError(
                "Cell types mix on the scale of betas, so M2 cannot test M-values. With "
                + (option("test_scale", "m") + ", pass " + option("model", "M3"))
                + (" or " + option("model", "M1") + ".")
            )
        if self.by and self.by == self.sorted:
            raise ValueError(
                "Sorted types are tested apart anyway. Leave out " + option("by") + "."
            )
        if self.block and self.independent_samples:
            raise ValueError(
                option("block") + " cannot go with " + option("independent_samples", True) + "."
            )
        if self.sorted and (self.model != "M1" or self.cell_types or self.panel):
            raise ValueError(
                "Sorted samples are tested type by type, without proportions. With "
                + option("sorted")
                + (", leave out " + option("model") + ", " + option("cell_types"))
                + (" and " + option("panel") + ".")
            )

    @property
    def design(self) -> dict[str, Any]:
        """The options that `tl.fit` takes as they are."""
        names = "covariates", "technical", "model", "cell_types", "block", "reference", "contrasts"
        return {name: getattr(self, name) for name in names}

    @property
    def strata(self) -> list[str]:
        """The columns within whose levels the tests are made."""
        is_compared = self.sorted in (self.variable, *self.variable.split(":"))
        return [name for name in (None if is_compared else self.sorted, self.by) if name]

    @property
    def estimates(self) -> set[str]:
        """The results of deconvolution that the covariates name."""
        return estimates_in([*self.covariates, *self.technical])

    @property
    def uses_proportions(self) -> bool:
        """Whether estimates of composition enter the model."""
        return self.model != "M1" or bool(self.estimates - {"cetygo", "model_cetygo"})

    def columns(self, samples: AnnData) -> list[str]:
        """Name the columns and tables that the terms and the blocks read."""
        return Options(self.variable, **self.design).columns(samples)

    def check(self, samples: AnnData) -> None:
        """Refuse a design that the samples' columns alone show to be impossible."""
        if self.sorted:
            obs.column(samples, self.sorted)
        pending = self.estimates - {*samples.obs, *samples.obsm}
        known: dict[str, Any] = {
            kind: [term for term in terms if not pending & estimates_in([term])]
            for kind, terms in (("covariates", self.covariates), ("technical", self.technical))
        }
        known["model"] = "M1"
        options = Options(self.variable, **self.design | known)
        studies(samples, options, next(reversed(self.strata), None), self.missing)
        if isinstance(self.cell_types, Mapping) and self.panel:
            merged_types(self.cell_types, list(column_names(self.panel.means.columns)))
