"""A live R object as the `RValue` tree that a file would give, without copying its numbers."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from pybrainmix._robjects.streams import ESCAPED
from pybrainmix._robjects.value import NULL, RValue
from pybrainmix._stats import Array
from pybrainmix.r._calls import call
from pybrainmix.r._session import Sexp, base, helpers, view

_NUMBERS = {
    "LGLSXP": "logical",
    "INTSXP": "integer",
    "REALSXP": "double",
    "CPLXSXP": "complex",
    "RAWSXP": "raw",
}
# To pass one of these to an R function would be to evaluate it.
_CODE = {"LANGSXP": "language", "PROMSXP": "promise", "BCODESXP": "bytecode"}


class _Lazy(Mapping[str, RValue]):
    """Converts only what is asked for: objects hold much else, and some hold themselves."""

    def __init__(self, names: Iterable[str], fetch: Callable[[str], Sexp], owner: Sexp) -> None:
        self._values: dict[str, RValue | None] = dict.fromkeys(names)
        self._fetch = fetch
        self._owner = owner  # keeps R from collecting the memory that the value's data views

    def __getitem__(self, name: str) -> RValue:
        value = self._values[name]
        if value is None:
            value = self._values[name] = from_r(self._fetch(name))
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def from_r(sexp: Sexp) -> RValue:
    """Describe an R object. Its numbers are views, valid while the result lives: copy them."""
    kind = sexp.typeof.name
    if kind == "NILSXP":
        return NULL
    if kind == "SYMSXP":
        return RValue("symbol", str(sexp))
    if kind in _CODE:
        return RValue(_CODE[kind])
    attributes = base("attributes")(sexp)
    names = [] if attributes.typeof.name == "NILSXP" else list(attributes.names)
    attrs = _Lazy(names, lambda name: attributes[names.index(name)], sexp)
    if kind in _NUMBERS:
        return RValue(_NUMBERS[kind], view(sexp), attrs)
    if kind == "STRSXP":
        return RValue("character", _strings(sexp), attrs)
    if kind == "VECSXP":
        return RValue("list", [from_r(item) for item in sexp], attrs)
    if kind == "ENVSXP":
        return RValue("environment", _Lazy(sexp.keys(), sexp.__getitem__, sexp), attrs)
    value = RValue(base("typeof")(sexp)[0], None, attrs)
    if value.type == "S4" and value.describe().endswith("Matrix"):
        return from_r(call("realize_matrix", sexp))
    return value


def _strings(sexp: Sexp) -> Array:
    packed, missing = helpers()["pack_strings"](sexp)
    text = view(packed).tobytes().decode(errors=ESCAPED).split("\0")
    values = np.array(text[:-1], object)
    values[view(missing) - 1] = None
    return values
