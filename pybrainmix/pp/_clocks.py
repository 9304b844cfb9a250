"""Epigenetic clocks, which quality control and `tl.predict_age` share."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core.downloads import Download
from pybrainmix._core.sites import Sites
from pybrainmix._robjects.files import read_objects
from pybrainmix._stats import Array

Clock = Literal["cortical", "horvath"]
AGE_COLUMNS = tuple(
    noun + unit
    for noun in ("age", "ageatdeath", "agedeath", "deathage", "donorage", "agebrain")
    for unit in ("", "years", "inyears", "yrs", "yr", "y")
)
MAX_MISSING = 20.0

_CORTICAL = Download(
    "bio-learn/biolearn/180852e2bab473303cb85da627178b1695ee9d86",
    "biolearn/data/DNAmClockCortical.csv",
    "db6828b2132943efe935b5fdff82d55dd9a83204bc40efab233f0e15ec80f930",
)
_CORTICAL_INTERCEPT = 0.577682570446177
_HORVATH = Download(
    "isglobal-brge/methylclock/c0e5c6703272a3b0551afc42fa9ac18b7acdc186",
    "data/coefHorvath.rda",
    "41abd8df858869e96118e14d0e94d8e610e3113c119a8501c109997bd10a70dd",
)
_ADULT = 20


@dataclass(frozen=True)
class Reading:
    """A clock's ages, NaN for a sample with too many gaps.

    `missing` counts each sample's gaps, and `absent` names the probes that no sample has.
    """

    ages: Array
    missing: Array
    absent: list[str]
    n_probes: int


def read_clock(sites: Sites, clock: Clock, max_missing: float) -> Reading:
    """Apply a clock. A gap takes the other samples' mean or, without any, the clock's own value."""
    intercept, weights, usual = _coefficients(clock)
    betas = sites.read(weights.index).reindex(columns=weights.index)
    missing, means = betas.isna().sum(axis=1).to_numpy(), betas.mean()
    score = intercept + betas.fillna(means.fillna(usual)).to_numpy() @ weights.to_numpy()
    # Horvath's transform: logarithmic up to adulthood, and linear after it.
    ages = np.where(score < 0, np.exp(np.minimum(score, 0)), score + 1) * (_ADULT + 1) - 1
    ages[100 * missing > max_missing * len(weights)] = np.nan
    return Reading(ages, missing, list(weights.index[means.isna()]), len(weights))


def _coefficients(clock: Clock) -> tuple[float, pd.Series, pd.Series | float]:
    """Return the intercept, the probes' weights, and the betas that stand in for absent probes."""
    if clock == "cortical":
        table = pd.read_csv(_CORTICAL.fetch(), index_col="CpGmarker")
        return _CORTICAL_INTERCEPT, table["CoefficientTraining"], 0.5
    table = pd.DataFrame(read_objects(_HORVATH.fetch())["coefHorvath"]).set_index("CpGmarker")
    weights = table["CoefficientTraining"]
    return weights["(Intercept)"], weights.drop("(Intercept)"), table["medianByCpG"]


def recorded_ages(adata: AnnData, column: str) -> Array:
    """Return a column's ages. What is no number, as "90+" is not, counts as missing."""
    text = adata.obs[column].astype(str).str.strip()
    ages = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(ages), ages, np.nan)
