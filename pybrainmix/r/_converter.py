"""Rules for rpy2's converters, for those who call R through rpy2 themselves."""

from functools import cache
from importlib import import_module
from typing import Any

import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.messages import message_of, warn
from pybrainmix._robjects.experiment import is_experiment
from pybrainmix.r._export import from_anndata
from pybrainmix.r._from_r import from_r
from pybrainmix.r._import import to_nearest
from pybrainmix.r._results import TABLES
from pybrainmix.r._session import Sexp, in_r, rinterface
from pybrainmix.r._to_r import to_r

_TABLES = {"data.frame", "DFrame", "GRanges", *TABLES}


@in_r
def with_our_rules(theirs: Any) -> Any:
    """Return a new converter: methylation data and tables by our rules, all else by `theirs`."""
    ri, robjects = rinterface(), import_module("rpy2.robjects")
    theirs = robjects.default_converter + theirs
    converter = robjects.conversion.Converter("pybrainmix", template=theirs)
    # anndata2ri has a rule of its own, which is the one for single-cell data.
    other_rule = theirs.py2rpy.registry.get(AnnData)

    def anndata_to_r(adata: AnnData) -> Sexp:
        if other_rule is None or provenance.KEY in adata.uns:
            return from_anndata(adata)
        with theirs.context():
            return other_rule(adata)

    @in_r
    def to_python(sexp: Sexp) -> object:
        if _is_ours(sexp):
            try:
                return to_nearest(sexp)
            except ValueError as error:  # such as a SummarizedExperiment of gene counts
                warn(f"This {sexp.rclass[0]} is left as it is. " + message_of(error))
        if other_rule is None or not isinstance(sexp, ri.SexpS4):
            return theirs.rpy2py(sexp)
        with theirs.context():
            return theirs.rpy2py(sexp)

    converter.py2rpy.register(AnnData, anndata_to_r)
    converter.py2rpy.register(pd.DataFrame, in_r(to_r))
    vectors = (ri.FloatSexpVector, ri.IntSexpVector, ri.BoolSexpVector, ri.StrSexpVector)
    for kind in (ri.SexpS4, ri.ListSexpVector, *vectors):
        converter.rpy2py.register(kind, to_python)
    return converter


def _is_ours(sexp: Sexp) -> bool:
    classes, slots = set(sexp.rclass), set(sexp.list_attrs())
    if classes & _TABLES or ("matrix" in classes and "dimnames" in slots):
        return True
    holds_assays = bool(slots & {"assays", "assayData"})
    return holds_assays and "SingleCellExperiment" not in classes and is_experiment(from_r(sexp))


@cache
@in_r
def complete_converter() -> Any:
    """Return rpy2's default converter with our rules."""
    return with_our_rules(import_module("rpy2.robjects").default_converter)
