"""Rules for rpy2's converters, for those who call R through rpy2 themselves."""

from functools import cache
from importlib import import_module
from typing import Any

import pandas as pd
from anndata import AnnData

from pybrainmix._robjects.experiment import is_experiment
from pybrainmix.r._export import from_anndata, from_table
from pybrainmix.r._from_r import from_r
from pybrainmix.r._import import to_nearest
from pybrainmix.r._session import Sexp, in_r, rinterface


@in_r
def with_our_rules(theirs: Any) -> Any:
    """Return a new converter: AnnData and tables by our rules, all else by those of `theirs`."""
    ri = rinterface()
    converter = import_module("rpy2.robjects.conversion").Converter("pybrainmix", template=theirs)
    converter.py2rpy.register(AnnData, from_anndata)
    converter.py2rpy.register(pd.DataFrame, from_table)

    @in_r
    def to_python(sexp: Sexp) -> object:
        classes = set(sexp.rclass)
        if classes & {"data.frame", "DFrame", "GRanges"} or (
            isinstance(sexp, ri.SexpS4) and is_experiment(from_r(sexp))
        ):
            return to_nearest(sexp)
        return theirs.rpy2py(sexp)

    for kind in (ri.SexpS4, ri.ListSexpVector):
        converter.rpy2py.register(kind, to_python)
    return converter


@cache
@in_r
def complete_converter() -> Any:
    """Return rpy2's default converter with our rules."""
    return with_our_rules(import_module("rpy2.robjects").default_converter)
