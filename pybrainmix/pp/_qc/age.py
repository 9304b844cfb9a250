"""The check of the cortical clock's age against the recorded one.

Platform, normalisation and absent probes shift all predictions alike, and the clock runs slow in
the very old. A sample is therefore judged by its distance from the cohort's own line.
"""

import numpy as np
import pyarrow as pa
from anndata import AnnData
from pyarrow import compute

from pybrainmix._core.messages import listing, message_of
from pybrainmix._core.sites import Sites
from pybrainmix._stats import Array
from pybrainmix.pp._clocks import MAX_MISSING, read_clock, recorded_ages
from pybrainmix.pp._qc.outcome import Outcome, faults

_MIN_SAMPLES, _MIN_FOR_SLOPE = 3, 12
_MAX_SDS = 3
_SD_PER_MAD = 1.4826
# A spread of the clock's probes. Data without them is spared the download.
_SIGNS = (
    *("cg00491255", "cg02546818", "cg04704414", "cg06852461", "cg09664474", "cg12024906"),
    *("cg14704921", "cg16867657", "cg19142026", "cg21801378", "cg23684204", "cg26332630"),
)
_MIN_SIGNS = 3


def holds_clock(adata: AnnData) -> bool:
    """Tell whether the data may have enough of the clock's probes."""
    found = compute.match_substring_regex(pa.array(adata.var_names), f"^({'|'.join(_SIGNS)})")
    return bool(np.count_nonzero(found) >= _MIN_SIGNS)


def check_age(adata: AnnData, column: str, limit: float, sound: Array) -> Outcome:
    """Flag the `sound` samples that lie over `limit` years, and over 3 SD, from the line."""
    try:
        reading = read_clock(Sites(adata), "cortical", MAX_MISSING)
    except OSError as error:
        return Outcome(not_run=message_of(error).removesuffix("."))
    if np.isnan(reading.ages).all():
        lacking = f"{reading.missing.min()} of the cortical clock's {reading.n_probes} probes"
        return Outcome(not_run=f"every sample lacks at least {lacking}")
    predicted, recorded = reading.ages, recorded_ages(adata, column)
    columns = {"qc_predicted_age": predicted}
    judged = sound & np.isfinite(predicted + recorded)
    if judged.sum() < _MIN_SAMPLES:
        held = listing(adata.obs[column].unique(), 4)
        why = f"it needs {_MIN_SAMPLES} sound samples with an age; column {column!r} holds {held}"
        return Outcome(columns, not_run=why)

    gap = np.full(adata.n_obs, np.nan)
    gap[judged] = _from_line(recorded[judged], predicted[judged])
    spread = _SD_PER_MAD * np.median(np.abs(gap[judged]))
    reason = "recorded as {:g} years old, but its methylation is {:.0f} years {} than expected"
    return Outcome(
        columns | {"qc_age_gap": gap},
        faults(
            np.abs(gap) > max(limit, _MAX_SDS * spread),
            lambda i: reason.format(recorded[i], abs(gap[i]), "older" if gap[i] > 0 else "younger"),
        ),
    )


def _from_line(x: Array, y: Array) -> Array:
    """Return residuals from Theil's line: the median slope between the younger and older half."""
    order, half = np.argsort(x, kind="stable"), len(x) // 2
    run, rise = (each[order[-half:]] - each[order[:half]] for each in (x, y))
    slope = np.median(rise[run > 0] / run[run > 0]) if 2 * (run > 0).sum() >= _MIN_FOR_SLOPE else 1
    # Over a narrow range of ages the slope is mostly noise, and would excuse a mistyped age.
    residual = y - np.clip(slope, 0.5, 1.5) * x
    return residual - np.median(residual)
