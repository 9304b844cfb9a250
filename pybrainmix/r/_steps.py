"""Running R's functions and scripts on a container."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, obs, provenance
from pybrainmix._core.messages import listing, option, require_choice
from pybrainmix._robjects.experiment import MINFI_CLASSES
from pybrainmix._stats import Array
from pybrainmix.r._align import aligned, rejoined
from pybrainmix.r._calls import arguments, call, versions
from pybrainmix.r._design import array_described, has_annotation_package
from pybrainmix.r._export import Class, from_anndata, layer_to_r
from pybrainmix.r._import import to_nearest
from pybrainmix.r._session import Sexp, helpers, in_r

Method = Literal["noob", "funnorm", "quantile", "bmiq", "adjusteddasen"]

# The function that does the work, ours that calls it if it needs one, and the class passed.
_METHODS: dict[str, tuple[str, str | None, Class]] = {
    "noob": ("minfi::preprocessNoob", None, "RGChannelSet"),
    "funnorm": ("minfi::preprocessFunnorm", None, "RGChannelSet"),
    "quantile": ("minfi::preprocessQuantile", None, "MethylSet"),
    "bmiq": ("wateRmelon::BMIQ", "bmiq", "SummarizedExperiment"),
    "adjusteddasen": ("wateRmelon::adjustedDasen", "adjusted_dasen", "SummarizedExperiment"),
}
_SET_BY_US = {"design.v", "plots", "pri", "uns", "onetwo", "chr", "ret2"}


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
        A name such as ``"wateRmelon::agep"``, the text of an R function, or an rpy2 function.
        Packages that it names with ``::`` are attached for the call.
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
        For betas or a methylation object, a new AnnData, matched by name and in the order of
        `adata`. If the betas changed, the function is recorded as a normalisation, and intensities
        that it did not update are dropped. Any other result comes as pandas or NumPy values: a
        matrix of M-values or p-values is a DataFrame of probes × samples.

    Examples
    --------
    >>> ages = pbm.r.apply(adata, "wateRmelon::agep", method="hannum")  # doctest: +SKIP
    """
    name, packages = "an R function", []
    if isinstance(function, str):
        name, packages = function, list(call("packages_named", function))
        function = call("find_function", function)
    answer = _run(adata, function, packages, cls, layer, seed, args, kwargs)
    if (merged := aligned(adata, answer, layer, from_betas=cls == "matrix")) is None:
        return to_nearest(answer)
    _record(merged, adata, name, packages, {"cls": cls, "layer": layer, "seed": seed, **kwargs})
    return merged


@in_r
def normalize(
    adata: AnnData, method: Method, *, groupby: str | None = None, seed: int = 0, **options: object
) -> AnnData:
    """Run one of minfi's or wateRmelon's normalisations, which must be installed.

    Bioconductor's manifest and annotation packages are used where installed; otherwise `var`
    stands in for them.

    Parameters
    ----------
    adata
        It is left as it was. "noob" and "funnorm" need raw data from IDAT files or an RGChannelSet.
    method
        minfi's "noob", "funnorm" or "quantile"; wateRmelon's "bmiq" or "adjusteddasen".
    groupby
        A column of `obs`. Each group is normalised on its own, as sorted cell types should be.
    seed
        BMIQ fits a random sample of probes.
    **options
        Arguments of the R function, such as ``nPCs=3``. Any that it does not name is refused.

    Returns
    -------
    AnnData
        A new object, since "funnorm" and "quantile" drop the probes that have no position.
    """
    key = method.lower()
    require_choice("normalisation", key, _METHODS)
    theirs, ours, cls = _METHODS[key]
    package = theirs.partition("::")[0]
    _require_probe_columns(adata, key, options)
    function = call("find_function", theirs)
    known = [name for name in call("option_names", function) if name not in _SET_BY_US]
    dotted = {name.replace(".", "_"): name for name in known}
    options = {dotted.get(name, name): value for name, value in options.items()}
    for name in options:
        require_choice(f"option of {key}", name, known)
    if key in (name.replace("_", "") for name in provenance.normalisations(adata)):
        raise ValueError(
            f"This data has been through {key}. Use it as it is, or read the raw data again."
        )

    def normalised(part: AnnData, rows: slice | Array) -> AnnData:
        given = {name: _for_samples(name, value, rows) for name, value in options.items()}
        answer = _run(part, helpers()[ours] if ours else function, [], cls, None, seed, (), given)
        if (result := aligned(part, answer, None, from_betas=True)) is None:
            raise ValueError(f"{theirs} gave no betas for {listing(part.obs_names)}.")
        return result

    if groupby is None:
        result = normalised(adata, slice(None))
    else:
        groups, probes = obs.groups(adata, groupby), np.ones(adata.n_vars, bool)
        masks = (np.asarray(groups == name) for name in groups.categories)
        result = rejoined(adata, [normalised(container.subset(adata, x, probes), x) for x in masks])
    step = {"cls": cls, "layer": None, "seed": seed, "groupby": groupby, **options}
    _record(result, adata, key, [package], step)
    return result


def _require_probe_columns(adata: AnnData, key: str, options: Mapping[str, object]) -> None:
    needed = {"bmiq": {"design"}, "adjusteddasen": {"design", "chrom"}}.get(key, set())
    if absent := needed - set(adata.var):
        raise ValueError(
            f"{key} needs var's {listing(absent)}. Read the data with " + option("manifest") + "."
        )
    needs_islands = key == "quantile" and options.get("stratified", True)
    if needs_islands and not ("island" in adata.var or has_annotation_package(adata)):
        raise ValueError(
            "quantile stratifies by CpG island. Read the data with Illumina's manifest, "
            "install the array's annotation package in R, or pass stratified=False."
        )


def _for_samples(name: str, value: object, rows: slice | Array) -> object:
    """Cut down `sex`, the one option with a value for each sample, unless names can do that."""
    if name != "sex" or value is None:
        return value
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        return value
    return pd.Series(value).array[rows]


def _run(
    adata: AnnData,
    function: Sexp,
    attached: Sequence[str],
    cls: Class,
    layer: str | None,
    seed: int,
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> Sexp:
    if layer is not None and cls != "matrix":
        raise ValueError(f"layer= chooses a matrix, but a {cls} holds all the layers.")
    with array_described(adata) if cls in MINFI_CLASSES else nullcontext():
        data = layer_to_r(adata, layer) if cls == "matrix" else from_anndata(adata, cls=cls)
        values = arguments(
            data,
            *(_argument(value, adata) for value in args),
            **{key: _argument(value, adata) for key, value in kwargs.items()},
        )
        return call("call_seeded", function, values, seed, attached)


def _record(
    result: AnnData, given: AnnData, name: str, packages: Sequence[str], step: Mapping[str, object]
) -> None:
    if not _same_betas(result, given):
        provenance.mark_normalised(result, name)
    simple = {key: x if x is None or np.isscalar(x) else "…" for key, x in step.items()}
    found = versions(*packages)
    provenance.record(result, "r.apply", {"function": name, **simple}, engine="r", versions=found)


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
