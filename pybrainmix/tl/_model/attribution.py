"""The false discovery rates of a site table, of one study or of several pooled."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pybrainmix._core.compute import threads
from pybrainmix._stats import Array
from pybrainmix._stats.model.attribution import Tested, site_fdr, type_fdr
from pybrainmix._stats.model.multiple import benjamini_hochberg

CALLED_AT = 0.05
UNDETERMINED = "undetermined"


def false_discovery_rates(
    columns: Mapping[str, Array], cell_types: list[str], *, screen: bool = True
) -> dict[str, Any]:
    """Return `fdr` and, where their tests are given, `fdr_overall` and the columns of M2.

    Each column has a row for each contrast and cell type, in that order, and a column for each
    probe. Unless `screen`, `fdr` is plain Benjamini and Hochberg within each row.
    """
    k, rows = len(cell_types), range(len(columns["p_value"]))

    def each(rate: Callable[[int], Array], step: int = 1) -> Array:
        return np.array(list(threads.in_threads(rate, rows[::step], "FDR"))).repeat(step, axis=0)

    def plain(name: str, row: int) -> Array:
        return benjamini_hochberg(columns[name][row])

    def screened(row: int) -> Array:
        own = Tested(*(columns[name][row] for name in ("estimate", "se", "p_value")))
        shared = Tested(*(columns[f"{name}_shared"][row] for name in Tested._fields))
        return type_fdr(own, shared, columns["df"][row], k)

    specific = "p_shared" in columns
    rates: dict[str, Any] = {
        "fdr": each(screened if screen and specific else partial(plain, "p_value"))
    }
    if "p_overall" in columns:
        rates["fdr_overall"] = each(partial(plain, "p_overall"))
    if specific:
        rates["fdr_joint"] = each(partial(plain, "p_joint"), k)
        rates["fdr_site"] = each(
            lambda i: site_fdr(columns["p_shared"][i], columns["p_joint"][i]), k
        )
        rates["changed_in"] = _changed_in(rates["fdr"], rates["fdr_site"], cell_types)
    return rates


def _changed_in(fdr: Array, fdr_site: Array, cell_types: list[str]) -> pd.Categorical:
    """Name, for each row of the table, the types in which its site changed."""
    k = len(cell_types)
    # One bit for each type, and -1 for a change that no type can be given.
    bits = (fdr < CALLED_AT).reshape(-1, k, fdr.shape[1]).transpose(0, 2, 1) @ (1 << np.arange(k))
    bits[(bits == 0) & (fdr_site[::k] < CALLED_AT)] = -1
    found = np.union1d(bits[bits != 0], [0])
    labels = [
        "+".join(name for i, name in enumerate(cell_types) if code >> i & 1)
        if code >= 0
        else UNDETERMINED
        for code in found
    ]
    return pd.Categorical.from_codes(found.searchsorted(bits).repeat(k, axis=0).ravel(), labels)
