"""Running R's functions and scripts on a container."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import listing, require_choice, warn
from pybrainmix._robjects.experiment import MINFI_CLASSES
from pybrainmix.r._align import aligned
from pybrainmix.r._calls import arguments, call, members, versions
from pybrainmix.r._design import array_described, label_of
from pybrainmix.r._export import Class, from_anndata, layer_to_r
from pybrainmix.r._import import to_nearest
from pybrainmix.r._session import Sexp, helpers, in_r

Method = Literal["noob", "funnorm", "quantile", "bmiq", "adjusteddasen"]

# The package that does the work, the function (minfi's or ours), and the class that it takes.
_METHODS: dict[str, tuple[str, str, Class]] = {
    "noob": ("minfi", "preprocessNoob", "RGChannelSet"),
    "funnorm": ("minfi", "preprocessFunnorm", "RGChannelSet"),
    "quantile": ("minfi", "preprocessQuantile", "MethylSet"),
    "bmiq": ("wateRmelon", "bmiq", "SummarizedExperiment"),
    "adjusteddasen": ("wateRmelon", "adjusted_dasen", "SummarizedExperiment"),
}


@in_r
def apply(
    adata: AnnData,
    function: str | Sexp,
    /,
    *args: object,
    cls: Class = "matrix",
    layer: str | None = None,
    seed: int = 0,
    **kwargs: object,
) -> Any:
    """Call an R function on the data, and bring back its result.

    Parameters
    ----------
    adata
        The function's first argument. It is left as it was.
    function
        A name such as ``"sva::ComBat"``, the text of an R function, or an rpy2 function.
    *args, **kwargs
        Further arguments, passed as values. A Series or DataFrame indexed by the samples or
        probes is first put in their order. ``par_prior`` stands for R's ``par.prior``.
    cls
        What the function receives: a probes × samples "matrix", or any class of `from_anndata`.
    layer
        For a matrix, the layer to pass and replace instead of `X`.
    seed
        Seeds R's generator for this call alone.

    Returns
    -------
    AnnData or other
        For a matrix or a methylation object, a new AnnData, matched by name and in the order of
        `adata`. If the betas changed, the function is recorded as a normalisation, and intensities
        that it did not update are dropped. Any other result comes as pandas or NumPy values.

    Examples
    --------
    >>> adjusted = pbm.r.apply(adata, "sva::ComBat", batch=adata.obs["slide"])  # doctest: +SKIP
    """
    name = function if isinstance(function, str) else "an R function"
    if isinstance(function, str):
        function = call("find_function", function)
    package, qualified, _ = name.partition("::")
    packages = [package] if qualified and package.replace(".", "").isalnum() else []
    return _run(adata, name, function, packages, cls, layer, seed, args, kwargs)


@in_r
def normalize(adata: AnnData, method: Method, *, seed: int = 0, **options: object) -> AnnData:
    """Run one of minfi's or wateRmelon's normalisations, which must be installed.

    Bioconductor's manifest and annotation packages are used where installed; otherwise `var`
    stands in for them.

    Parameters
    ----------
    adata
        It is left as it was. "noob" and "funnorm" need raw data from IDAT files or an RGChannelSet.
    method
        minfi's "noob", "funnorm" or "quantile"; wateRmelon's "bmiq" or "adjusteddasen".
    seed
        BMIQ fits a random sample of probes.
    **options
        Arguments of the R function, such as ``nPCs=3``.

    Returns
    -------
    AnnData
        A new object, since "funnorm" and "quantile" drop the probes that have no position.
    """
    key = method.lower()
    require_choice("normalisation", key, _METHODS)
    package, name, cls = _METHODS[key]
    if package == "wateRmelon":
        needed = {"design", "chrom"} if key == "adjusteddasen" else {"design"}
        if absent := needed - set(adata.var):
            raise ValueError(f"{key} needs var's {listing(absent)}. Read the data with manifest=.")
    needs_islands = key == "quantile" and options.get("stratified", True)
    if needs_islands and not (
        "island" in adata.var or call("has_annotation_package", label_of(adata))[0]
    ):
        raise ValueError(
            "quantile stratifies by CpG island. Read the data with Illumina's manifest, "
            "install the array's annotation package in R, or pass stratified=False."
        )
    if key in provenance.normalisations(adata):
        warn(f"This data has been through {key} before, and is now normalised twice.")
    function = call("find_function", f"minfi::{name}") if package == "minfi" else helpers()[name]
    return _run(adata, key, function, [package], cls, None, seed, (), options)


def _run(
    adata: AnnData,
    name: str,
    function: Sexp,
    packages: Sequence[str],
    cls: Class,
    layer: str | None,
    seed: int,
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> Any:
    if layer is not None and cls != "matrix":
        raise ValueError(f"layer= chooses a matrix, but a {cls} holds all the layers.")
    with array_described(adata) if cls in MINFI_CLASSES else nullcontext():
        data = layer_to_r(adata, layer) if cls == "matrix" else from_anndata(adata, cls=cls)
        values = arguments(
            data,
            *(_argument(value, adata) for value in args),
            **{key: _argument(value, adata) for key, value in kwargs.items()},
        )
        answer = call("call_seeded", function, values, seed)
    result = aligned(adata, answer, layer)
    if result is None:
        return to_nearest(answer)
    if not _same_betas(result, adata):
        provenance.mark_normalised(result, name)
    simple = {key: value if np.isscalar(value) else "…" for key, value in kwargs.items()}
    step = {"function": name, "cls": cls, "layer": layer, "seed": seed, **simple}
    provenance.record(result, "r.apply", step, engine="r", versions=versions(*packages))
    return result


def _same_betas(result: AnnData, adata: AnnData) -> bool:
    before = adata[result.obs_names, result.var_names].X
    return np.array_equal(container.betas(result), before, equal_nan=True)


def _argument(value: object, adata: AnnData) -> object:
    """R matches by position, so put what is indexed by name in the data's order."""
    if isinstance(value, AnnData):
        return from_anndata(value)
    if isinstance(value, pd.Series | pd.DataFrame) and value.index.is_unique:
        for names in (adata.obs_names, adata.var_names):
            if len(value) >= len(names) and names.isin(value.index).all():
                return value.loc[names]
    return value


@in_r
def source(
    path: PathLike, outputs: str | Sequence[str] = (), *, inputs: Mapping[str, object] | None = None
) -> dict[str, Any]:
    """Run an R script in an environment of its own, and return objects that it made.

    ``quit()`` ends the script alone, and ``setwd()`` lasts only as long as the script.

    Parameters
    ----------
    path
        The script, in UTF-8.
    outputs
        The names of the objects to return.
    inputs
        Variables that the script starts with. An AnnData becomes a SummarizedExperiment; for
        another class, pass the result of `from_anndata`.

    Returns
    -------
    dict
        Methylation objects as AnnData, data frames and named matrices as DataFrames, vectors as
        arrays and lists as dicts. Anything else stays an rpy2 object.
    """
    path = Path(path).expanduser().resolve(strict=True)
    given = {
        name: from_anndata(value) if isinstance(value, AnnData) else value
        for name, value in (inputs or {}).items()
    }
    wanted = pd.array([outputs] if isinstance(outputs, str) else [*outputs], "string")
    made = members(call("run_script", path, given, wanted))
    return {name: to_nearest(sexp) for name, sexp in made.items()}
