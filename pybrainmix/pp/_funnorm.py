"""Functional normalisation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, obs, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess import funnorm as kernels
from pybrainmix._stats.preprocess.funnorm import Key, Run
from pybrainmix._stats.preprocess.noob import Colour
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix._stats.preprocess.tally import Tally, quantiles, tally
from pybrainmix.pp import _noob, _normalising
from pybrainmix.pp._control_summaries import control_summaries

_BETA_OFFSET = 100
# minfi calls a sample female if its median Y is this far below its median X, in log2.
_FEMALE_BELOW = -3


def funnorm(adata: AnnData, *, n_pcs: int = 2, sex: str | None = None, noob: bool = True) -> None:
    """Normalise intensities as minfi's preprocessFunnorm does, in place.

    After noob, the quantiles of each kind of intensity lose what the leading components of the
    control probes explain (Fortin et al. 2014). Other global differences between samples stay,
    so it suits studies that compare tissues or cell types.

    Parameters
    ----------
    adata
        Raw data from IDAT files or an RGChannelSet, or such data after `noob`. Replaces the layers
        `meth` and `unmeth`, and `X` with M / (M + U + 100). Probes on no chromosome get noob alone.
        A sample that cannot be fitted is named, and its values become missing.
    n_pcs
        How many components of the controls to remove.
    sex
        The column of `obs` with each sample's sex, which matters for X and Y only. Where none is
        stated, it is predicted as in minfi.
    noob
        Whether to correct background and dye first, unless that has been done.
    """
    _normalising.require_unnormalised(adata, "funnorm")
    if n_pcs < 1 or n_pcs % 1:
        raise ValueError(f"n_pcs must be a whole number of at least 1, but is {n_pcs}.")
    signals = [container.layer(adata, name, "funnorm") for name in ("meth", "unmeth")]
    signals += _noob.out_of_band(adata, "funnorm")
    controls = control_summaries(adata)
    _normalising.require_chromosomes(adata, "funnorm")
    _normalising.require_two_samples(adata, "funnorm")
    stated = _stated_sex(adata, sex)
    reader = _Reader.of(adata, noob and not provenance.normalisations(adata))

    parts = blocks.over_samples(partial(_summarise, reader), *signals, label="funnorm: quantiles")
    summaries = [summary for part in parts for summary in part]
    failed = np.array([summary is None for summary in summaries])
    cause = "the intensities or their background are missing, or do not vary"
    named = _normalising.report_failures(adata, "funnorm", failed, cause)
    fitted = [summary for summary in summaries if summary is not None]
    controls = np.hstack([controls[~failed], [summary.background for summary in fitted]])
    predicted = np.array([summary.y_against_x < _FEMALE_BELOW for summary in fitted])
    female = np.where(stated[~failed].isna(), predicted, stated[~failed] == "F")

    controls, targets = kernels.standardised(controls), {}
    for key in fitted[0].curves:
        curves = np.array([summary.curves[key] for summary in fitted])
        targets[key] = np.full((adata.n_obs, curves.shape[1]), np.nan)
        targets[key][~failed] = kernels.targets(key[1], curves, controls, female, int(n_pcs))
    kernel = partial(_normalise, reader, targets, failed)
    meth, unmeth, betas = blocks.transform_samples(
        kernel, *signals, outputs=3, label="funnorm: normalising"
    )

    adata.layers["meth"], adata.layers["unmeth"], adata.X = meth, unmeth, betas
    _normalising.mark(adata, "funnorm", {"n_pcs": n_pcs, "sex": sex, "noob": reader.noob}, named)


def _stated_sex(adata: AnnData, column: str | None) -> pd.Series:
    if column is None:
        return pd.Series(None, adata.obs_names, object)
    require_choice("column", column, adata.obs.columns)
    given = adata.obs[column]
    sexes = obs.sexes(given)
    if sexes.isna().all() and given.nunique() in {1, 2}:  # Only the grouping matters.
        return given.astype(object).map(dict(zip(given.dropna().unique(), "FM", strict=False)))
    if sexes.isna().all() and given.notna().any():
        values = listing(given.dropna().unique(), 4)
        raise ValueError(f"Column {column!r} must hold two sexes, but holds {values}.")
    return sexes


@dataclass(frozen=True)
class _Reader:
    """Takes a sample's readings to its intensities by signal and stratum."""

    colours: Sequence[Colour]
    runs: Sequence[Run]
    on_x: Array
    on_y: Array
    names: pd.Index
    noob: bool

    @classmethod
    def of(cls, adata: AnnData, noob: bool) -> "_Reader":
        chrom = adata.var["chrom"]
        kind = np.where(adata.var["design"] == "II", 2, adata.var["channel"] == "Red")
        places = [[str(number) for number in range(1, 23)], ["X"], ["Y"]]
        autosomal, on_x, on_y = (
            chrom.isin([*names, *(f"chr{name}" for name in names)]).to_numpy() for names in places
        )
        strata = np.select([autosomal, on_x, on_y], [kind, kernels.X, kernels.Y], kernels.ELSEWHERE)
        colours = _noob.by_colour(adata, np.argsort(strata.astype(np.int8), kind="stable"), noob)
        x, y = np.flatnonzero(on_x), np.flatnonzero(on_y)
        return cls(colours, kernels.runs(colours, strata), x, y, adata.obs_names, noob)

    def __call__(
        self, row: int, readings: Sequence[Array], pair: Sequence[Array]
    ) -> dict[Key, tuple[Array, Tally]] | None:
        """Return None if there is no fit. `pair` gains M and U for all but autosomal probes."""
        if self.noob:
            name = self.names[row]
            counted = _noob.corrected_sample(self.colours, _noob.OFFSET, row, name, *readings)
        else:
            counted = [colour.read(readings[0], readings[1], None) for colour in self.colours]
        if counted is None or not all(len(t.values) > 1 for t in counted):
            return None
        return kernels.by_stratum(counted, self.runs, pair)


class _Summary(NamedTuple):
    curves: dict[Key, Array]
    background: Array
    y_against_x: float


def _summarise(reader: _Reader, rows: slice, *arrays: Array) -> list[_Summary | None]:
    summaries: list[_Summary | None] = []
    pair = np.full((2, arrays[0].shape[1]), np.nan, np.float32)
    for row, readings in enumerate(zip(*arrays, strict=True), rows.start):
        strata = reader(row, readings, list(pair))
        backgrounds = [tally(background) for background in readings[2:]]
        if strata is None or not all(len(t.values) > 1 for t in backgrounds):
            summaries.append(None)
            continue
        green, red = (
            quantiles(t.values, t.counts, np.array([0.01, 0.5, 0.99])) for t in backgrounds
        )
        x, y = (_median_log(pair[:, probes].sum(axis=0)) for probes in (reader.on_x, reader.on_y))
        curves = {key: kernels.summary(key[1], counted) for key, (_, counted) in strata.items()}
        with np.errstate(invalid="ignore", divide="ignore"):
            summaries.append(_Summary(curves, np.append(green, green[1] / red[1]), y - x))
    return summaries


def _median_log(totals: Array) -> float:
    totals = totals[totals > 0]
    return float(np.median(np.log2(totals))) if len(totals) else np.nan


def _normalise(
    reader: _Reader, targets: Mapping[Key, Array], failed: Array, rows: slice, *arrays: Array
) -> None:
    *readings, meth, unmeth, betas = arrays
    for i, row in enumerate(range(rows.start, rows.stop)):
        pair = meth[i], unmeth[i]
        meth[i] = unmeth[i] = np.nan
        strata = None if failed[row] else reader(row, [block[i] for block in readings], pair)
        for key, (probes, counted) in (strata or {}).items():
            if len(counted.values):
                pair[key[0]][probes] = kernels.mapped(key[1], counted, targets[key][row])
        beta_values(*pair, _BETA_OFFSET, betas[i])
