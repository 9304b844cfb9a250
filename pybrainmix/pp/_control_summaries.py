"""The summaries of the control probes from which functional normalisation learns."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.messages import listing
from pybrainmix._stats import Array

_TYPES = [
    *("BISULFITE CONVERSION I", "BISULFITE CONVERSION II", "EXTENSION", "HYBRIDIZATION"),
    *("NON-POLYMORPHIC", "NORM_A", "NORM_C", "NORM_G", "NORM_T", "SPECIFICITY I"),
    *("SPECIFICITY II", "STAINING", "TARGET REMOVAL"),
]
# How the names of the conversion controls end: those read in green, then those read in red.
_CONVERSION_450K = (" C1", "-C2", "-C3"), ("-C4", "-C5", "-C6")
_CONVERSION = ("-C1", "-C2"), ("-C3", "-C4", "-C5")


def control_summaries(adata: AnnData) -> Array:
    """Return samples × the readings, means and ratios of controls that minfi uses."""
    table = provenance.info(adata).get("controls")
    if table is None or not {"controls_green", "controls_red"} <= set(adata.obsm):
        table = pd.DataFrame({"type": []})
    if absent := [kind for kind in _TYPES if not (table["type"] == kind).any()]:
        raise ValueError(
            f"funnorm needs every type of control probe, and this data lacks {listing(absent, 5)}. "
            "Read whole IDAT files of 450K, EPIC or EPICv2, or normalise with dasen."
        )
    green, red = (np.asarray(adata.obsm[f"controls_{c}"], float) for c in ("green", "red"))
    kinds, names = table["type"].to_numpy(), table["name"].to_numpy()

    def of(kind: str, *wanted: str) -> Array:
        """Return the columns of a type of control, or of those of it with these names."""
        columns = np.flatnonzero(kinds == kind)
        return columns[np.isin(names[columns], wanted)] if wanted else columns

    conversion = _CONVERSION_450K if provenance.info(adata)["array"] == "450K" else _CONVERSION
    converted = [
        of("BISULFITE CONVERSION I", *(f"BS Conversion I{end}" for end in ends))
        for ends in conversion
    ]
    matched = [
        of("SPECIFICITY I", *(f"GT Mismatch {number} (PM)" for number in numbers))
        for numbers in ("123", "456")
    ]
    specific = of("SPECIFICITY II")
    in_green = [
        of("EXTENSION", "Extension (C)", "Extension (G)"),
        of("NON-POLYMORPHIC", "NP (C)", "NP (G)"),
        of("STAINING", "Biotin (High)"),
        of("HYBRIDIZATION"),
        of("TARGET REMOVAL"),
    ]
    in_red = [
        of("EXTENSION", "Extension (A)", "Extension (T)"),
        of("NON-POLYMORPHIC", "NP (A)", "NP (T)"),
        of("STAINING", "DNP (High)"),
    ]
    with np.errstate(invalid="ignore", divide="ignore"):
        norm_green = [_mean(green, of(f"NORM_{base}")) for base in "CG"]
        norm_red = [_mean(red, of(f"NORM_{base}")) for base in "AT"]
        strays = [
            _mean(red, matched[0]) / _mean(green, matched[0]),
            _mean(green, matched[1]) / _mean(red, matched[1]),
        ]
        return np.column_stack(
            [
                green[:, np.concatenate([*in_green, matched[0], specific])],
                red[:, np.concatenate([*in_red, matched[1], specific])],
                _mean(green, converted[0]) + _mean(red, converted[1]),
                _mean(red, of("BISULFITE CONVERSION II")),
                *strays,
                np.mean(strays, axis=0),
                _mean(green, specific) / _mean(red, specific),
                *norm_green,
                *norm_red,
                np.sum(norm_green, axis=0) / np.sum(norm_red, axis=0),
            ]
        )


def _mean(readings: Array, columns: Array) -> Array:
    chosen = readings[:, columns]
    return np.nansum(chosen, axis=1) / np.count_nonzero(~np.isnan(chosen), axis=1)
