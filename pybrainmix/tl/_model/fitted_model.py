"""One fitted model, and what can be asked of it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybrainmix._core.compute import threads
from pybrainmix._core.genome import Genome, genome_order
from pybrainmix._core.messages import listing, log, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.regions.smoothers import Smoother
from pybrainmix.tl._model.analysis import Analysis
from pybrainmix.tl._model.bumphunter import Cutoff, bumphunter_regions
from pybrainmix.tl._model.null_studies import null_studies
from pybrainmix.tl._model.power import detectable_effects
from pybrainmix.tl._model.regions import resampled_regions
from pybrainmix.tl._model.samples import naming_stratum
from pybrainmix.tl._model.sites import site_table
from pybrainmix.tl._model.terms import as_list


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A checked design with what it learned from the data, as `tl.fit` returns it.

    It cannot be changed, and each table that it shows is a copy. It refers to the matrix of betas
    without copying it, so fit again after writing into `adata.X`.
    """

    _analyses: Mapping[str | None, Analysis]
    _probes: pd.DataFrame
    _about: Mapping[str, Any]

    @property
    def design(self) -> pd.DataFrame:
        """The design matrix, samples × columns, with the covariates centred."""
        return self._by_sample(
            lambda each: pd.DataFrame(each.study.matrix(), columns=each.study.column_names())
        )

    @property
    def proportions(self) -> pd.DataFrame | None:
        """The proportions in the model, after merging and denoising. M1 has none."""
        if self._about["model"] == "M1":
            return None
        return self._by_sample(
            lambda each: pd.DataFrame(each.study.design.weights, columns=each.study.proportions)
        )

    @property
    def hidden_factors(self) -> pd.DataFrame:
        """The hidden factors in the model, samples × factors, the strongest first."""

        def table(each: Analysis) -> pd.DataFrame:
            factors = each.study.design.factors
            values = np.empty((len(each.study.samples), 0)) if factors is None else factors
            return pd.DataFrame(values).rename(columns=lambda i: f"factor_{i + 1}")

        return self._by_sample(table)

    @property
    def strata(self) -> Mapping[str, "Fit"]:
        """With `by`, the fit of each level alone."""
        about = {**self._about, "by": None}
        return MappingProxyType(
            {
                level: replace(self, _analyses={None: each}, _about=about)
                for level, each in self._analyses.items()
                if level is not None
            }
        )

    @threads.one_blas_thread()
    def sites(
        self, *, probes: Collection[str] | None = None, trend: bool = True, robust: bool = True
    ) -> pd.DataFrame:
        """Test each probe, on the samples that it has.

        Parameters
        ----------
        probes
            Test only these, with all that was learned from the rest. The FDR is then among them.
        trend
            Whether "calibrated", given 1,000 probes or more, lets a probe's prior variance depend
            on its mean and on how much the cell types differ there.
        robust
            Whether "calibrated" allows for outliers and for samples of unequal spread. Without
            this and `trend`, the t statistics are those of limma's `eBayes`.

        Returns
        -------
        DataFrame
            A row per contrast, cell type and probe: `probe`, `cell_type`, `contrast`, `estimate`
            (a difference in beta), `se`, `t`, `df`, `p_value`, `fdr` and `n`; `chrom`, `pos` and
            `gene` where known; and `impossible`, true where the estimate would move a beta by more
            than 1. M2 says whether the site changed at all (`fdr_site`) and in which types
            (`changed_in`), from the test of any effect (`p_joint`, `fdr_joint`) and that of one
            which all types share (`estimate_shared`, `se_shared`, `p_shared`). With three levels or
            more, `p_overall` and `fdr_overall` test for any difference among them. `attrs` holds
            `inflation` by contrast and cell type, the `genome_build` and the model.
        """
        chosen = None if probes is None else self._places_of(as_list(probes))
        table = self._ask(
            lambda each: site_table(each, self._probes, chosen, trend=trend, robust=robust)
        )
        for level, about in table.attrs.get("strata", {None: table.attrs}).items():
            for contrast, by_type in about["inflation"].items():
                factors = ", ".join(f"{name} {value:.2f}" for name, value in by_type.items())
                where = "" if level is None else f" in {level}"
                log.info("Genomic inflation for %s%s: %s.", contrast, where, factors)
        return table

    @threads.one_blas_thread()
    def regions(
        self, *, n_resamples: int = 1000, seed: int = 0, max_gap: int = 500
    ) -> pd.DataFrame:
        """Find runs of smoothed, standardised effects, and judge them by resampling.

        This needs `var["chrom"]` and `var["pos"]`, in any order. Probes without a position are
        left out.

        Parameters
        ----------
        n_resamples
            The smallest attainable `fwer` is 1 / (n_resamples + 1).
        seed
            Fixes the resamples.
        max_gap
            A region spans no gap longer than this many bases.

        Returns
        -------
        DataFrame
            Candidate regions, strongest first: `cell_type`, `contrast`, `chrom`, `start` and `end`
            (the first and last probe, 1-based), `n_probes`, `estimate` (the mean difference in
            beta), `area` (its absolute sum), `p_value`, `fwer`, which covers all cell types and
            contrasts, `fdr` and `score`; and `gene` where known. `attrs` holds the
            `genome_build`, the `smallest_fwer` and the model.
        """
        if n_resamples < 1 or max_gap < 0:
            raise ValueError("n_resamples must be positive, and max_gap not negative.")
        genome = self._genome(max_gap)
        return self._ask(
            lambda each: resampled_regions(each, self._probes, genome, n_resamples, seed)
        )

    @threads.one_blas_thread()
    def bumphunter(
        self,
        *,
        n_resamples: int = 1000,
        seed: int = 0,
        max_gap: int = 500,
        cutoff: Cutoff = None,
        smoother: Smoother | None = None,
        permutations: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Find regions as R's bumphunter does, for converting earlier work. Fit with "ols".

        Parameters
        ----------
        n_resamples, seed, max_gap
            As in `regions`.
        cutoff
            A difference in beta, or a lower and an upper one. By default it is the 99th
            percentile of the null (`pickCutoff`).
        smoother
            None, "locfit", "loess" or "runmed".
        permutations
            Samples × permutations of the sample numbers, in place of random ones.

        Returns
        -------
        DataFrame
            As from `regions`, with `p_value_area`, `fwer_area` and `cluster_size` in place of
            `fdr` and `score`.
        """
        require_choice("smoother", smoother, (None, *get_args(Smoother)))
        if self._about["method"] != "ols":
            raise ValueError("bumphunter works on plain least squares. Fit with method='ols'.")
        if self._about["block"]:
            raise ValueError("bumphunter's permutations ignore blocks. Use method='calibrated'.")
        if n_resamples < 0 or max_gap < 0:
            raise ValueError("n_resamples and max_gap must not be negative.")
        genome = self._genome(max_gap)
        settings = n_resamples, seed, permutations, cutoff, smoother
        table = self._ask(lambda each: bumphunter_regions(each, self._probes, genome, *settings))
        table.attrs["method"] = "bumphunter"
        return table

    @threads.one_blas_thread()
    def detectable(self, *, alpha: float = 0.05, power: float = 0.8) -> pd.DataFrame:
        """Return the smallest effect that the study finds at a probe of median variance.

        Parameters
        ----------
        alpha
            The significance level.
        power
            The chance with which that effect is found.

        Returns
        -------
        DataFrame
            A row per contrast and cell type, with the effect at `alpha` (`detectable_effect`) and
            at `alpha` over the number of probes (`detectable_effect_genome_wide`). Under M2,
            `detectable_shared_genome_wide` is the latter for a change that all types share. An
            effect is infinite where the groups are too small to reach the level at all.
        """
        _require_chances(alpha, power)
        return self._ask(lambda each: detectable_effects(each, alpha, power))

    @threads.one_blas_thread()
    def calibrate(
        self, *, alpha: float = 0.05, power: float = 0.8, n_resamples: int = 40, seed: int = 0
    ) -> pd.DataFrame:
        """Measure the design's false-positive rate, and the smallest effect that it can detect.

        A null study keeps what composition and covariates explain at each of up to 20,000 probes,
        and deals the residuals out anew. The groups still differ in composition and in spread, and
        the given proportions still have their error, but the variable has no effect. Each is
        analysed as the real study was.

        Parameters
        ----------
        alpha
            The significance level.
        power
            The chance with which a detectable effect is found.
        n_resamples, seed
            The number of null studies, and their seed.

        Returns
        -------
        DataFrame
            A row per contrast and cell type: `false_positive_rate` and its standard error
            `false_positive_se`; `false_positive_rate_specific`, at the tenth of probes that
            composition moves most; `false_hit_chance_genome_wide`, the share of null studies in
            which any test passes Bonferroni's threshold; and the columns of `detectable`.
        """
        _require_chances(alpha, power)
        if n_resamples < 2:
            raise ValueError(f"n_resamples must be at least 2, but is {n_resamples}.")
        return self._ask(lambda each: null_studies(each, alpha, power, n_resamples, seed))

    def __repr__(self) -> str:
        about = self._about
        lines = [
            f"Fit of {about['variable']} by {about['model']}, {about['method']}, "
            f"on {'M-values' if about['scale'] == 'm' else 'betas'} at {len(self._probes):,} probes"
        ]
        for level, each in self._analyses.items():
            lines += [f" {about['by']} {level}"] * (level is not None)
            lines += [f"  {name + ':':<16}{text}" for name, text in each.summary().items() if text]
        if about["dropped"]:
            lines.append(f"  {'left out:':<16}{listing(about['dropped'])}")
        return "\n".join(lines)

    def _places_of(self, probes: list[str]) -> Array:
        if not probes:
            raise ValueError("probes is empty. Name at least one, or leave it out to test all.")
        if len(absent := pd.Index(probes).difference(self._probes.index)):
            raise ValueError(f"The data lacks the probes {listing(absent)}.")
        return np.flatnonzero(self._probes.index.isin(probes))

    def _genome(self, max_gap: int) -> Genome:
        """Sort the probes, by name where several share a position."""
        by_name = next(iter(self._analyses.values())).betas.by_name
        positions = self._probes.filter(["chrom", "pos"]).reset_index(drop=True)
        genome = genome_order(positions.take(by_name).reset_index(drop=True), max_gap)
        return genome._replace(columns=by_name[genome.columns])

    def _by_sample(self, table: Callable[[Analysis], pd.DataFrame]) -> pd.DataFrame:
        parts = [table(each).set_axis(each.study.samples) for each in self._analyses.values()]
        order = np.argsort(np.concatenate([each.betas.rows for each in self._analyses.values()]))
        return pd.concat(parts).iloc[order].copy()

    def _ask(self, question: Callable[[Analysis], pd.DataFrame]) -> pd.DataFrame:
        """Put a question to each stratum, and describe the answer in `attrs`."""
        tables, details = {}, {}
        for level, each in self._analyses.items():
            with naming_stratum(self._about["by"], level):
                each.require_same_data()
                tables[level] = question(each)
            details[level], tables[level].attrs = each.describe() | tables[level].attrs, {}
        if None in tables:
            table, own = tables[None], details[None]
        else:
            table, own = _stacked(tables), {"strata": details}
        table.attrs = {**self._about, "dropped": list(self._about["dropped"]), **own}
        return table


def _require_chances(alpha: float, power: float) -> None:
    if not (0 < alpha < 1 and 0 < power < 1):
        raise ValueError("alpha and power must lie between 0 and 1.")


def _stacked(tables: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables.values(), ignore_index=True)
    for name in table.columns.intersection(["cell_type", "contrast", "changed_in"]):
        table[name] = pd.api.types.union_categoricals([each[name] for each in tables.values()])
    codes = np.arange(len(tables)).repeat([len(each) for each in tables.values()])
    position = table.columns.get_loc("cell_type")
    table.insert(position, "stratum", pd.Categorical.from_codes(codes, list(tables)))
    return table
