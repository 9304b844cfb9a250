"""Sample quality control, after Hannon et al. (2024)."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from anndata import AnnData

from pybrainmix._core import container, obs, provenance
from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.messages import listing, log, require_choice
from pybrainmix._stats import Array
from pybrainmix.pp._clocks import AGE_COLUMNS
from pybrainmix.pp._qc import technical
from pybrainmix.pp._qc.age import check_age, holds_clock
from pybrainmix.pp._qc.identity import check_identity
from pybrainmix.pp._qc.outcome import Outcome
from pybrainmix.pp._qc.sex import check_sex

CHECKS = ("intensity", "conversion", "detection", "missing", "sex", "identity", "pc", "age")
_ADVISORY = "pc", "age"


@dataclass(frozen=True)
class QCSummary:
    """What `qc` found, in words.

    Attributes
    ----------
    failed
        For each sample that failed, its reasons.
    outliers
        For each outlier on the principal components, how far out it lies. These have not failed.
    not_run
        For each check that did not run, why.
    variance_shares
        The share of the variance on each of the two components, if they were computed.
    columns
        The columns written to `obs`.
    age_outliers
        For each sample whose methylation does not fit its recorded age, how far off it is. These
        have not failed.
    """

    failed: dict[str, list[str]]
    outliers: dict[str, str]
    not_run: dict[str, str]
    variance_shares: list[float]
    columns: list[str]
    age_outliers: dict[str, str] = field(default_factory=dict)


@one_blas_thread()
def qc(
    adata: AnnData,
    *,
    sex: str | None = None,
    donor: str | None = None,
    age: str | None = None,
    sex_codes: Mapping[Any, str] | None = None,
    min_intensity: float = 500,
    min_conversion: float = 80,
    detection_p: float = 0.05,
    max_undetected: float = 1,
    max_missing: float = 2,
    snp_correlation: float = 0.8,
    max_pc_sd: float = 3,
    max_age_gap: float = 15,
    skip: Collection[str] = (),
) -> None:
    """Flag failed, mislabelled and outlying samples, in place. Nothing is dropped.

    Every check runs that the data allows. `qc_summary` gives the reasons for each failure, and
    lists the checks that could not run.

    Parameters
    ----------
    adata
        Any data; raw IDAT files allow every check.
    sex, donor, age
        Columns of `obs`. By default, those with a usual name such as Sex, Individual_ID or Age.
    sex_codes
        What coded sexes mean, as in ``{1: "M", 2: "F"}``. Codes are never guessed.
    min_intensity
        The lowest median of the methylated, and of the unmethylated, intensities.
    min_conversion
        The lowest bisulfite conversion, in percent.
    detection_p, max_undetected
        A sample fails when this percentage of its p-values, or more, exceed `detection_p`.
    max_missing
        The highest percentage of missing betas.
    snp_correlation
        Samples whose SNP probes correlate above this are of one person.
    max_pc_sd
        A sample farther than this from the mean on either component is an outlier.
    max_age_gap
        A sample is flagged if the cortical clock puts it this many years, and 3 SD, from the others
        of its recorded age. The check is made only where there are ages and the clock's probes.
    skip
        Checks not to run, such as "identity" for a study of identical twins.

    Notes
    -----
    Writes to `obs` what each check could measure, `qc_<check>_pass` for each that ran, and
    `qc_pass`. The last leaves out "pc", since cell composition drives those components, and "age",
    since disease and tissue move the clock too.

    ==========  ====================================================================================
    intensity   `qc_median_meth`, `qc_median_unmeth`
    conversion  `qc_conversion`
    detection   `qc_undetected`
    missing     `qc_missing`
    sex         `qc_predicted_sex`, `qc_x_signal`, `qc_y_signal`, `qc_y_dim`, `qc_x_unmethylated`
    identity    `qc_snp_own`, `qc_snp_other`, `qc_snp_nearest`
    pc          `qc_pc1`, `qc_pc2`, `qc_pc_sd`
    age         `qc_predicted_age`, `qc_age_gap`
    ==========  ====================================================================================
    """
    container.betas(adata)
    skip = [skip] if isinstance(skip, str) else list(skip)
    for name in skip:
        require_choice("check", name, CHECKS)
    sex, donor = (
        obs.choose(adata, sex, obs.SEX_COLUMNS),
        obs.choose(adata, donor, obs.DONOR_COLUMNS),
    )
    age_column = obs.choose(adata, age, AGE_COLUMNS)
    limits = {
        "min_intensity": (min_intensity, np.inf),
        "min_conversion": (min_conversion, 100),
        "detection_p": (detection_p, 1),
        "max_undetected": (max_undetected, 100),
        "max_missing": (max_missing, 100),
        "snp_correlation": (snp_correlation, 1),
        "max_pc_sd": (max_pc_sd, np.inf),
        "max_age_gap": (max_age_gap, np.inf),
    }
    for name, (value, top) in limits.items():
        if not 0 <= value <= top:
            raise ValueError(f"{name} must lie between 0 and {top}, but is {value}.")

    outcomes: dict[str, Outcome] = {}

    def run(name: str, check: Callable[..., Outcome], *arguments: object) -> None:
        outcomes[name] = Outcome(not_run="skipped") if name in skip else check(adata, *arguments)

    run("intensity", technical.intensity, min_intensity)
    run("conversion", technical.conversion, min_conversion)
    run("detection", technical.detection, detection_p, max_undetected)
    run("missing", technical.missingness, max_missing)
    sound = _passed(adata, *outcomes.values())
    run("sex", check_sex, sex, sex_codes, sound)
    run("identity", check_identity, donor, snp_correlation, sound)
    run("pc", technical.outliers, max_pc_sd)
    if age_column is not None and (age is not None or holds_clock(adata)):
        run("age", check_age, age_column, max_age_gap, sound)

    arguments = {"sex": sex, "donor": donor, "age": age_column, "skip": skip}
    codes = sex_codes and {str(code): meaning for code, meaning in sex_codes.items()}
    thresholds = {name: value for name, (value, _) in limits.items()}
    _store(adata, outcomes, {**arguments, "sex_codes": codes, **thresholds})


def _passed(adata: AnnData, *outcomes: Outcome) -> Array:
    passed = np.ones(adata.n_obs, bool)
    passed[[row for outcome in outcomes for row in outcome.faults]] = False
    return passed


def _store(adata: AnnData, outcomes: Mapping[str, Outcome], arguments: dict[str, Any]) -> None:
    columns: dict[str, object] = {}
    for name, outcome in outcomes.items():
        columns |= outcome.columns
        if not outcome.not_run:
            columns[f"qc_{name}_pass"] = _passed(adata, outcome)
    decisive = [outcome for name, outcome in outcomes.items() if name not in _ADVISORY]
    columns["qc_pass"] = passed = _passed(adata, *decisive)
    names = adata.obs_names
    summary = QCSummary(
        {
            names[row]: [outcome.faults[row] for outcome in decisive if row in outcome.faults]
            for row in np.flatnonzero(~passed).tolist()
        },
        {names[row]: reason for row, reason in outcomes["pc"].faults.items()},
        {name: outcome.not_run for name, outcome in outcomes.items() if outcome.not_run},
        list(outcomes["pc"].variance_shares),
        list(columns),
        {names[row]: reason for row, reason in outcomes.get("age", Outcome()).faults.items()},
    )

    stale = earlier.columns if (earlier := _recorded(adata)) else []
    adata.obs = adata.obs.drop(columns=stale, errors="ignore").assign(**columns)
    provenance.record(adata, "qc", {**arguments, "summary": vars(summary)})
    failed = f" Failed: {listing(summary.failed)}." if summary.failed else ""
    log.info("%d of %d samples pass quality control.%s", passed.sum(), len(passed), failed)
    for name, reason in summary.age_outliers.items():
        log.info("%s is %s.", name, reason)
    for name, why in summary.not_run.items():
        log.info(f"The {name} check did not run: " + why + ".")


def _recorded(adata: AnnData) -> QCSummary | None:
    steps = [step for step in provenance.steps(adata) if step.name == "qc"]
    return QCSummary(**steps[-1].arguments["summary"]) if steps else None


def qc_summary(adata: AnnData) -> QCSummary:
    """Return what the latest `qc` found, even if the failed samples have since been dropped."""
    summary = _recorded(adata)
    if summary is None:
        raise ValueError("This data has not been through quality control. Run pp.qc first.")
    return summary
