"""BMIQ normalisation."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.bmiq import Mapping, fit, histogram
from pybrainmix.pp import _normalising

_SMALL = 5000


def bmiq(adata: AnnData) -> None:
    """Give type II probes the distribution of type I, as wateRmelon's BMIQ does, in place.

    Each sample is corrected on its own (Teschendorff et al. 2013), and its type I probes stay as
    they are. Nothing is drawn at random, so the same betas always give the same result.

    Parameters
    ----------
    adata
        Needs betas and `var["design"]`. They may be raw, or have been through another
        normalisation. Replaces `X`, and drops the layers `meth` and `unmeth`, which would no longer
        agree with it. A sample that cannot be fitted is named, and its betas become missing.
    """
    if "bmiq" in provenance.normalisations(adata):
        raise ValueError(
            "This data has been through bmiq, which would normalise it twice. Use it as it is."
        )
    betas = container.betas(adata)
    type_one = _normalising.type_one(adata, "bmiq")
    if type_one.all() or not type_one.any():
        raise ValueError(
            "bmiq moves type II probes onto type I, and this data has only type "
            f"{adata.var['design'].iloc[0]}. Use all the probes of a 450K, EPIC or EPICv2 array."
        )
    one, two = _normalising.columns(type_one), _normalising.columns(~type_one)
    fitted = _fitted_type_two(adata.var_names, type_one)
    parts = blocks.over_samples(partial(_fit, one, two, fitted), betas, label="bmiq: fitting")
    mappings = [mapping for part in parts for mapping in part]
    failed = np.array([mapping is None for mapping in mappings])
    cause = "the betas of each type must fall into low, middle and high states"
    named = _normalising.report_failures(adata, "bmiq", failed, cause)
    kernel = partial(_correct, two, mappings)
    (adata.X,) = blocks.transform_samples(kernel, betas, outputs=1, label="bmiq: correcting")

    for name in ("meth", "unmeth"):
        adata.layers.pop(name, None)
    _normalising.mark(adata, "bmiq", {}, named)


def _fitted_type_two(names: pd.Index, type_one: Array) -> Array | None:
    """Choose the type II probes to fit, or return None for all of them.

    R draws them from the first type II probes, as many as there are of type I. On a whole array
    that is a fair sample. In a small extract it decides the answer, so we take the same ones.
    """
    if type_one.sum() > _SMALL:
        return None
    two = np.flatnonzero(~type_one)
    return two[names[two].argsort()[: type_one.sum()]]


def _fit(
    one: slice | Array, two: slice | Array, fitted: Array | None, _: slice, betas: Array
) -> list[Mapping | None]:
    container.require_beta_scale(betas)
    mappings = []
    for row in betas:
        counts = histogram(row[two])
        chosen = counts if fitted is None else histogram(row[fitted])
        mappings.append(fit(histogram(row[one]), counts, chosen))
    return mappings


def _correct(
    two: slice | Array, mappings: Sequence[Mapping | None], rows: slice, betas: Array, out: Array
) -> None:
    for row, new, mapping in zip(betas, out, mappings[rows], strict=True):
        if mapping is None:
            new[:] = np.nan
        else:
            new[:] = row
            new[two] = mapping(row[two])
