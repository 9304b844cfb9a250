"""One study, with all that has been learned of it, ready to be tested."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing
from pybrainmix._stats import Array
from pybrainmix._stats.model.sites import SiteModel
from pybrainmix.tl._model.betas import Betas, evenly, on_scale
from pybrainmix.tl._model.design import Study
from pybrainmix.tl._model.hidden_structure import Learned, learn

# How many probes are held in memory: the fewest, the most, and the values that they may come to.
_FOR_PRIORS = 2000, 20_000, 2**21
_FOR_COMPOSITION = 20_000, 100_000, 2**24
_WATCHED = 200


@dataclass(frozen=True, eq=False)
class Analysis:
    """A study that is ready to be tested."""

    given: Study
    betas: Betas
    sample: Array
    """The probes from which priors are learned, on the scale that is tested."""
    ranks: Array
    """Each sample's place in an order that comes from its betas, for whatever is random."""
    calibrated: bool
    max_factors: int
    composition: Array | None
    """Under M1, the proportions that the model ignores."""
    learned: Learned
    _site_models: dict[tuple[bool, bool], SiteModel] = field(default_factory=dict, init=False)

    @property
    def study(self) -> Study:
        """The study as it is tested."""
        return replace(self.given, design=self.learned.sites)

    def site_model(self, *, trend: bool = True, robust: bool = True) -> SiteModel:
        """Return the model that tests the sites, made on first use."""
        if (trend, robust) not in self._site_models:
            study, options = self.study, {"trend": trend, "robust": robust}
            self._site_models[trend, robust] = SiteModel(
                study.design, study.blocks, self.sample, moderated=self.calibrated, **options
            )
        return self._site_models[trend, robust]

    def describe(self) -> dict[str, Any]:
        """Return what a result table says of it in `attrs`."""
        return {
            "reference": next(iter(self.given.variable.levels), None),
            "proportion_change": self.learned.proportion_change,
            "hidden_factors": self.learned.sites.n_factors,
            "curved": self.learned.sites.random is not None,
        }

    def summary(self) -> dict[str, str]:
        """Return the lines that a fit prints."""
        study, change = self.given, self.learned.proportion_change
        blocks = "" if study.blocks is None else f" in {study.blocks.max() + 1} blocks"
        types = listing(study.proportions) if len(study.proportions) > 1 else ""
        return {
            "samples": f"{len(study.samples):,}{blocks}",
            "contrasts": listing(study.contrasts),
            "cell types": types + ("" if change is None else f" (denoised by SD {change:.3f})"),
            "adjusted for": listing([term.name for term in study.covariates]),
            "hidden factors": str(self.learned.sites.n_factors or ""),
        }

    def require_same_data(self) -> None:
        """Refuse to go on if the matrix in memory has been written to since the fit."""
        if not blocks.is_lazy(self.betas.matrix):
            watched = evenly(np.arange(self.sample.shape[1]), _WATCHED)
            now = self.betas.take(self.betas.spread_out(self.sample.shape[1])[watched])
            if not np.array_equal(on_scale(now, self.betas.scale), self.sample[:, watched], True):
                raise ValueError("The betas have changed since this model was fitted. Fit again.")


def analyse(
    study: Study, betas: Betas, calibrated: bool, max_factors: int, composition: Array | None = None
) -> Analysis:
    """Read a sample of the probes and, unless the study is to be plain, learn from it."""
    n = len(study.samples)
    learning = calibrated and (study.design.weights.shape[1] > 1 or max_factors > 0)
    columns, more = (
        betas.spread_out(int(np.clip(values // n, fewest, most)))
        for fewest, most, values in (_FOR_PRIORS, _FOR_COMPOSITION if learning else _FOR_PRIORS)
    )
    # One read serves both.
    values = betas.take(np.concatenate([columns, more[~np.isin(more, columns)]]))
    sample = values[:, : len(columns)].copy()
    totals = np.nansum(sample, axis=1, dtype=float)
    order = np.argsort(totals, kind="stable")
    if study.blocks is not None:
        _refuse_copies(study, totals, sample)
        study = replace(study, blocks=pd.factorize(study.blocks[order])[0][np.argsort(order)])
    ranks, learned = np.argsort(order), Learned(study.design, study.design)
    if learning:
        learned = learn(study, values, betas.scale, max_factors, ranks)
    sample = on_scale(sample, betas.scale)
    return Analysis(study, betas, sample, ranks, calibrated, max_factors, composition, learned)


def _refuse_copies(study: Study, totals: Array, sample: Array) -> None:
    """Refuse samples that repeat another of their block exactly: they hide the noise within it."""
    first = (
        pd.Series(range(len(totals))).groupby([study.blocks, totals]).transform("min").to_numpy()
    )
    copies = [
        f"{study.samples[i]} (of {study.samples[first[i]]})"
        for i in np.flatnonzero(first != np.arange(len(first)))
        if np.array_equal(sample[i], sample[first[i]], equal_nan=True)
    ]
    if copies:
        raise ValueError(
            f"These samples are exact duplicates of another in their block: {listing(copies)}. "
            "Keep one of each."
        )
