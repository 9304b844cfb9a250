"""The results of limma and bumphunter, which are lists in R, as one table each."""

import numpy as np
import pandas as pd

from pybrainmix._robjects.frames import dimnames, is_frame, to_frame, to_python
from pybrainmix._robjects.value import NULL, RValue

# The parts of a fit that have a value for each probe, or one for all.
_OF_A_FIT = (
    *("coefficients", "stdev.unscaled", "t", "p.value", "lods", "genes", "Amean", "sigma"),
    *("df.residual", "df.prior", "df.total", "s2.prior", "s2.post", "F", "F.p.value"),
)


def _fit_table(fit: RValue) -> pd.DataFrame:
    """Give a row per probe, and columns by part and coefficient: ``table["t"]["age"]``."""
    parts = fit.members()
    columns: dict[tuple[str, object], object] = {}
    for name in (name for name in _OF_A_FIT if parts.get(name, NULL)):
        part = to_python(parts[name])
        if np.ndim(part) == 2:  # type: ignore[arg-type]
            columns |= {(name, key): x.to_numpy() for key, x in pd.DataFrame(part).items()}
        else:
            columns[name, ""] = np.broadcast_to(np.asarray(part), parts["coefficients"].shape[:1])
    return pd.DataFrame(columns, dimnames(parts["coefficients"])[0])


def _bump_table(bumps: RValue) -> pd.DataFrame:
    """Give bumphunter's table, with `chrom` so that it serves as one of our region tables."""
    found = bumps.members()["table"]  # which is NA if there is no bump
    table = to_frame(found) if is_frame(found) else pd.DataFrame(columns=["chr", "start", "end"])
    return table.assign(chrom=table["chr"])


TABLES = {"MArrayLM": _fit_table, "bumps": _bump_table}
"""By R class."""
