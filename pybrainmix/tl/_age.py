"""Epigenetic age."""

from typing import get_args

import numpy as np
from anndata import AnnData

from pybrainmix._core import obs, provenance
from pybrainmix._core.messages import listing, log, option, require_choice, warn
from pybrainmix._core.sites import Sites
from pybrainmix._stats import Array
from pybrainmix.pp._clocks import AGE_COLUMNS, MAX_MISSING, Clock, read_clock, recorded_ages

_MIN_SAMPLES = 3


def predict_age(
    adata: AnnData,
    clock: Clock = "cortical",
    *,
    age: str | None = None,
    max_missing: float = MAX_MISSING,
) -> None:
    """Predict each sample's age in years from its methylation, in place.

    A missing beta takes the mean of the other samples. A probe that no sample has takes Horvath's
    median or, for the cortical clock, 0.5; that shifts the ages of all adults alike.

    Parameters
    ----------
    adata
        Betas, best normalised and before probes are filtered out.
    clock
        "cortical" (Shireby et al. 2020), or "horvath" (Horvath 2013) for any tissue.
    age
        The column of `obs` with the recorded ages. By default, one with a usual name such as Age.
    max_missing
        The highest percentage of the clock's probes that a sample may lack. Beyond it the sample
        gets no age, and if none gets one the data is refused.

    Notes
    -----
    Writes `obs["age_<clock>"]` and `age_<clock>_missing`, the number of probes filled in. With
    recorded ages it also writes `age_<clock>_acceleration`, the residual of predicted on recorded
    age, which `associate` takes as an outcome.
    """
    require_choice("clock", str(clock).lower(), get_args(Clock))
    clock = next(each for each in get_args(Clock) if each == clock.lower())
    if not 0 <= max_missing < 100:
        raise ValueError(f"max_missing is a percentage below 100, but is {max_missing}.")
    age = obs.choose(adata, age, AGE_COLUMNS)
    reading = read_clock(Sites(adata), clock, max_missing)
    probes = f"of the {clock} clock's {reading.n_probes} probes"
    if (unread := np.isnan(reading.ages)).all():
        raise ValueError(
            f"Every sample is missing at least {reading.missing.min()} {probes}, which is over "
            f"{max_missing:g}%. Use the data from before probes were filtered out, or raise "
            + option("max_missing")
            + "."
        )
    if reading.absent:
        warn(
            f"{len(reading.absent)} {probes} are missing ({listing(reading.absent, 3)}). They are "
            "filled in, which may shift all ages by some years."
        )
    if unread.any():
        warn(
            f"These samples are missing over {max_missing:g}% {probes}, and get no age: "
            f"{listing(adata.obs_names[unread])}."
        )

    name = f"age_{clock}"
    columns = {name: reading.ages, f"{name}_missing": reading.missing}
    if age is not None:
        columns[f"{name}_acceleration"] = _acceleration(reading.ages, recorded_ages(adata, age))
        if len(lacking := adata.obs_names[np.isnan(columns[f"{name}_acceleration"]) & ~unread]):
            log.info("Column %r gives no age acceleration for %s.", age, listing(lacking))
    adata.obs = adata.obs.drop(columns=f"{name}_acceleration", errors="ignore").assign(**columns)
    arguments = {"clock": clock, "age": age, "max_missing": max_missing, "absent": reading.absent}
    provenance.record(adata, "predict_age", arguments)


def _acceleration(predicted: Array, recorded: Array) -> Array:
    known = np.isfinite(predicted + recorded)
    if known.sum() < _MIN_SAMPLES:
        return np.full(len(known), np.nan)
    x, y = recorded - recorded[known].mean(), predicted - predicted[known].mean()
    return y - x * np.linalg.lstsq(x[known, None], y[known])[0]
