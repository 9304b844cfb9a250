"""What the R package calls, through reticulate.

A request and its reply each cross as one file in R's own format. So R's objects take the same road
to AnnData as in `io.read_rds`, and nothing rests on reticulate's converters, which differ with its
version and in Debian 12's do not know NumPy 2.
"""

import logging
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import pp, tl
from pybrainmix._core import container, provenance
from pybrainmix._core.messages import listing, log
from pybrainmix._core.samples import join
from pybrainmix._manifests import load_manifest, published_manifest
from pybrainmix._robjects import history, mapping, probes, tables
from pybrainmix._robjects.experiment import Experiment, is_experiment, unpack
from pybrainmix._robjects.files import read_values
from pybrainmix._robjects.frames import is_plain_list, to_frame, to_python
from pybrainmix._robjects.samples import with_phenotypes
from pybrainmix._robjects.serialize import serialize
from pybrainmix._robjects.value import RValue
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix.panels import Panel

Data = Mapping[str, RValue]
Options = dict[str, Any]


def answer(step: str, request: str, reply: str) -> None:
    """Run a step on the data and options in one file, and write its outcome to another."""
    outcome: dict[str, object] = {}
    listener, level = BufferingHandler(capacity=10**6), log.level
    log.addHandler(listener)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            (asked,) = (value.members() for value in read_values(request).values())
            options = {name: _option(x) for name, x in asked["options"].members().items()}
            if options.get("engine") == "r":
                raise ValueError("engine = 'r' would start a second R. Call wateRmelon instead.")
            outcome["value"] = _STEPS[step](asked["data"].members(), options)
    except (ValueError, OSError, TypeError) as error:  # the last is Python's word on an option
        outcome["error"] = str(error)
    finally:
        log.removeHandler(listener)
        log.setLevel(level)
    outcome["messages"] = [record.getMessage() for record in listener.buffer]
    outcome["warnings"] = [str(warning.message) for warning in caught]
    with Path(reply).open("wb") as file:
        serialize(outcome, file)


def _option(value: RValue) -> object:
    """R has no scalars, and its users type 1000 for 1000L."""
    names = value.text("names")
    if is_plain_list(value):
        items = [_option(item) for item in value.data]
        return dict(zip(names, items, strict=True)) if names else items
    plain: Any = to_python(value)
    if isinstance(plain, RValue):
        raise ValueError(f"An option cannot be R's {plain.type}. Name columns in quotes.")
    if np.ndim(plain) != 1:
        return plain
    items = [int(x) if isinstance(x, float) and x.is_integer() else x for x in plain.tolist()]
    if len(items) == 1 and not names:
        return items[0]
    return dict(zip(names, items, strict=True)) if names else items


def _container(data: Data, options: Options, needs: str | None = None) -> AnnData:
    """Join the object and whatever came beside it. `needs` is a column of `var` to seek."""
    x, manifest = data["x"], options.pop("manifest", None)
    manifest = None if manifest is None else load_manifest(manifest)
    if is_experiment(x):
        adata = mapping.to_anndata(x, manifest=manifest, find=lambda _: None)
    else:
        values, samples, sites = tables.read(x)
        layers = {}
        if "unmeth" in data:
            layers = {"meth": values, "unmeth": _by_name(data, "unmeth", samples, sites)}
            values = beta_values(layers["meth"], layers["unmeth"])
        else:
            container.require_beta_scale(values, "x")
        obs, var = pd.DataFrame(index=samples), pd.DataFrame(index=sites)
        adata = container.build(values, obs, var, layers=layers, manifest=manifest)
    for name in data.keys() & {"detection_p", "beads"}:
        adata.layers[name] = _by_name(data, name, adata.obs_names, adata.var_names)
    if "probes" in data:
        _describe_probes(adata, data["probes"])
    if needs and needs not in adata.var and (found := published_manifest(x)):
        adata.var = container.with_manifest(adata.var, found)
        provenance.update(adata, genome_build=found.genome_build)
    return with_phenotypes(adata, to_frame(data["samples"])) if "samples" in data else adata


def _by_name(data: Data, name: str, samples: pd.Index, sites: pd.Index) -> Array:
    values, *theirs = tables.read(data[name])
    for axis, (given, wanted) in enumerate(zip(theirs, (samples, sites), strict=True)):
        if not given.equals(wanted):
            if not given.is_unique or len(absent := wanted[~wanted.isin(given)]):
                problem = f"lacks {listing(absent, 3)}" if given.is_unique else "repeats names"
                raise ValueError(f"{name} is matched to x by name, but {problem}.")
            values = values.take(given.get_indexer(wanted), axis)
    return values


def _describe_probes(adata: AnnData, value: RValue) -> None:
    table: Any = to_python(value)
    ranges = table if "GRanges" in value.classes else pd.DataFrame()
    var, build = probes.to_var(Experiment(value, {}, adata.obs, table, ranges))
    if not var.index.equals(adata.var_names):
        if not (var.index.is_unique and adata.var_names.isin(var.index).any()):
            raise ValueError("probes must have the probes of x as its names, each once.")
        var = var.reindex(adata.var_names)
    for name, column in var.filter(["chrom", "pos", "design"]).items():
        adata.var[name] = column.array
    if "pos" in var:
        provenance.update(adata, genome_build=build)


def _pfilter(data: Data, options: Options) -> object:
    kept = pp.pfilter(_container(data, options), **options)
    return {"probes": kept.var_names, "samples": kept.obs_names}


def _dasen(normalise: Callable[..., None], needs: str, data: Data, options: Options) -> object:
    adata = _container(data, options, needs)
    normalise(adata, **options)
    values = {"beta": adata.X, "meth": adata.layers["meth"], "unmeth": adata.layers["unmeth"]}
    names = mapping.roles_of(unpack(data["x"])) if is_experiment(data["x"]) else {"beta": "beta"}
    return {
        "probes": adata.var_names,
        "samples": adata.obs_names,
        "assays": {names[role]: values[role] for role in values if role in names},
        "method": history.description(provenance.normalisations(adata)),
    }


def _panel(given: object) -> Any:
    if isinstance(given, dict):
        return {group: _panel(each) for group, each in given.items()}
    return Panel(given) if isinstance(given, pd.DataFrame) else given


def _deconvolve(data: Data, options: Options) -> object:
    if "panel" in options:
        options["panel"] = _panel(options["panel"])
    tl.deconvolve(adata := _container(data, options), **options)
    extras = {key: x for key, x in adata.obsm.items() if key.startswith(_ESTIMATES)}
    table = extras.pop("proportions").assign(cetygo=adata.obs["cetygo"])
    return {"table": table, "attrs": extras | {"cell_types": provenance.info(adata)["cell_types"]}}


def _with_proportions(adata: AnnData, data: Data, options: Options) -> None:
    """Take those given, else the panel's, else the object's own, else the default panel's."""
    panel = options.pop("panel", None)
    if "proportions" in data:
        if panel is not None:
            raise ValueError("Give proportions or a panel, not both.")
        table = join(adata.obs[[]], to_frame(data["proportions"])).select_dtypes("number")
        table = table.drop(columns=["cetygo", "CETYGO", "nCGmissing"], errors="ignore")
        adata.obsm["proportions"] = table.reindex(adata.obs_names)
        if described := data["proportions"].slot("cell_types"):
            provenance.update(adata, cell_types=to_frame(described))
    elif panel is not None:
        tl.deconvolve(adata, _panel(panel))
    elif "proportions" not in adata.obsm and options.get("model") != "M1":
        tl.deconvolve(adata)


def _test(function: Callable[..., pd.DataFrame], needs: str | None) -> Callable[..., object]:
    def run(data: Data, options: Options) -> object:
        _with_proportions(adata := _container(data, options, needs), data, options)
        table = function(adata, **options)
        return {"table": table.reset_index(drop=True), "attrs": table.attrs}

    return run


_ESTIMATES = ("proportions", "best_estimates", "model_")
_STEPS: dict[str, Callable[[Data, Options], object]] = {
    "pfilter": _pfilter,
    "dasen": partial(_dasen, pp.dasen, "design"),
    "adjusted_dasen": partial(_dasen, pp.adjusted_dasen, "chrom"),
    "deconvolve": _deconvolve,
    "sites": _test(tl.differential, None),
    "regions": _test(tl.bumphunt, "pos"),
}
