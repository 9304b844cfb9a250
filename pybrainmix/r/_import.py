"""From a live R object to AnnData and pandas."""

import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.container import Scale
from pybrainmix._core.manifest import Manifest, ManifestLike
from pybrainmix._manifests import load_manifest, published_manifest
from pybrainmix._robjects import mapping
from pybrainmix._robjects.experiment import is_experiment
from pybrainmix._robjects.frames import (
    as_collection,
    is_frame,
    is_plain_list,
    to_frame,
    to_python,
)
from pybrainmix._robjects.samples import with_phenotypes
from pybrainmix._robjects.sesame import from_sigdfs, is_sigdfs
from pybrainmix._robjects.value import RValue
from pybrainmix.r._calls import versions
from pybrainmix.r._design import installed_manifest
from pybrainmix.r._from_r import from_r
from pybrainmix.r._results import TABLES
from pybrainmix.r._session import Sexp, in_r, rinterface


@in_r
def to_anndata(
    obj: Sexp,
    *,
    manifest: ManifestLike | None = None,
    samples: pd.DataFrame | Sexp | None = None,
    scale: Scale | None = None,
) -> AnnData:
    """Convert a methylation object of the running R session.

    This is the mapping of `io.read_rds`. Besides, R computes any delayed assays, and an installed
    Bioconductor package supplies the manifest.

    Parameters
    ----------
    obj
        An rpy2 object, such as ``rpy2.robjects.globalenv["mset"]``.
    manifest
        Illumina's CSV file, or "27K", "450K", "EPIC" or "EPICv2". By default, the installed
        manifest package of the object's array, else the downloadable manifest.
    samples
        A phenotype table of either language, joined by sample name. Samples without a row are left
        out, with a warning.
    scale
        What the values are where the object does not say: "beta", "m" or "percent".

    Returns
    -------
    AnnData
        A copy that shares no memory with R.
    """
    value = _described(obj)
    given = None if manifest is None else load_manifest(manifest)
    if is_sigdfs(value):
        adata = from_sigdfs(value, "sample", given)
    else:
        adata = mapping.to_anndata(value, manifest=given, scale=scale, find=_find_manifest)
    if samples is not None:
        table = samples if isinstance(samples, pd.DataFrame) else _frame(samples)
        adata = with_phenotypes(adata, table)
    arguments = {"scale": scale, **mapping.origin(value)}
    provenance.record(adata, "to_anndata", arguments, engine="r", versions=versions())
    return adata


def _find_manifest(value: RValue) -> Manifest | None:
    return installed_manifest(value) or published_manifest(value)


def _described(obj: Sexp) -> RValue:
    ri = rinterface()
    if not isinstance(obj, ri.Sexp):
        raise ValueError(
            f"Expected an R object, but got a {type(obj).__name__}. For a file, use io.read_rds."
        )
    # Out of a list it comes bare, without the wrapper that would apply the user's converters.
    return from_r(ri.ListSexpVector([obj])[0])


def _frame(obj: Sexp) -> pd.DataFrame:
    if not is_frame(value := _described(obj)):
        raise ValueError(f"samples= must be a data frame, not a {value.describe()}.")
    return to_frame(value)


def to_nearest(sexp: Sexp) -> object:
    """Return an AnnData, a pandas or NumPy value, a dict of such, or else the R object itself."""
    value = from_r(sexp)
    if is_experiment(value):
        return to_anndata(sexp)
    if value.describe() in TABLES:
        return TABLES[value.describe()](value)
    if is_plain_list(value):
        return as_collection(value, [to_nearest(item) for item in sexp])
    plain = to_python(value)
    return sexp if isinstance(plain, RValue) else plain
