"""Vectors that R stores in a form of their own (ALTREP), spelled out only if they are used."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from pybrainmix._robjects.limits import STRING_BYTES, Allowance
from pybrainmix._robjects.value import NA_INTEGER, NA_REAL, Deferred, RValue

_WRAPPERS = {
    f"wrap_{kind}" for kind in ["integer", "logical", "real", "complex", "raw", "string", "list"]
}


def vector(
    name: str, package: str, kind: str, state: RValue, attrs: Mapping[str, RValue], left: Allowance
) -> RValue:
    """Return the vector of R type `kind` that a class of this name and package saved as `state`."""
    if package == "base" and name in _WRAPPERS:
        return Deferred(kind, lambda: state.data[0].data, attrs)
    if package == "base" and name in {"compact_intseq", "compact_realseq"}:
        return Deferred(kind, partial(_sequence, state, kind, left), attrs)
    if package == "base" and name == "deferred_string":
        return Deferred(kind, partial(_as_text, state, left), attrs)

    def refuse() -> None:
        raise ValueError(
            f"A vector is stored in the form {name!r}, which only the R package {package} can "
            "read. Load the object in R, and pass it to pybrainmix.r.to_anndata or save it again "
            "with version = 2."
        )

    return Deferred(kind, refuse, attrs)


def _sequence(state: RValue, kind: str, left: Allowance) -> Any:
    length, start, step = (int(number) for number in state.data)
    if step not in {1, -1}:
        raise ValueError(f"a sequence has steps of {step}")
    left.spend(8 * length)
    dtype = "i4" if kind == "integer" else "f8"
    return np.arange(start, start + step * length, step, dtype=dtype)


def _as_text(state: RValue, left: Allowance) -> Any:
    numbers, penalty = state.data[0], int(state.data[1].data[0])
    left.spend(STRING_BYTES * len(numbers.data))
    if numbers.type == "integer":
        text = [None if n == NA_INTEGER else str(n) for n in numbers.data.tolist()]
    else:
        text = [_as_character(x, penalty) for x in numbers.data.astype(float)]
    return np.array(text, object)


def _as_character(number: np.float64, penalty: int) -> str | None:
    """Write a double as R does: 15 digits, in the shorter notation."""
    if np.isnan(number):
        is_na = np.uint32(number.view(np.uint64)) == np.uint32(NA_REAL.view(np.uint64))
        return None if is_na else "NaN"  # R tells them apart by the low word
    if np.isinf(number):
        return "Inf" if number > 0 else "-Inf"
    rounded = float(f"{number:.15g}")
    fixed = np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-")
    return fixed if len(fixed) <= len(scientific) + penalty else scientific
