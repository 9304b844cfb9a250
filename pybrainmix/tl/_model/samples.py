"""Which samples an analysis uses: those with all their values, a stratum at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import fdtrc

from pybrainmix._core import obs, provenance
from pybrainmix._core.messages import listing, log, message_of, option, require_choice, warn
from pybrainmix._stats import Array
from pybrainmix.tl._model.design import Options, Study, study
from pybrainmix.tl._model.terms import as_list, factors, term

Missing = Literal["error", "drop"]


def sample_data(adata: AnnData, rows: Array) -> AnnData:
    """Return what describes some samples, without their probes."""
    # The tables may hold the out-of-band readings, which are as large as a matrix of betas.
    kept = slice(None) if np.array_equal(rows, np.arange(adata.n_obs)) else rows
    tables = {
        name: table.iloc[rows] if isinstance(table, pd.DataFrame) else table[kept]
        for name, table in adata.obsm.items()
    }
    return AnnData(
        obs=adata.obs.iloc[rows], obsm=tables, uns={provenance.KEY: provenance.info(adata)}
    )


def complete_rows(adata: AnnData, names: list[str], missing: Missing) -> Array:
    """Return the positions of the samples that have a value in all these columns and tables."""
    require_choice("missing", missing, get_args(Missing))
    kept = np.ones(adata.n_obs, bool)
    for name in names:
        values = adata.obs[[name]] if name in adata.obs else pd.DataFrame(adata.obsm[name])
        if not (absent := values.isna().any(axis=1).to_numpy()).any():
            continue
        if missing == "error" or absent.all():
            raise ValueError(
                f"Column {name!r} has no value for {listing(adata.obs_names[absent])}. Fill it in, "
                "or leave those samples out with " + option("missing", "drop") + "."
            )
        log.warning("Left out for lack of %s: %s.", name, listing(adata.obs_names[absent], 50))
        kept &= ~absent
    if not kept.any():
        raise ValueError(f"No sample has a value for all of {listing(names)}.")
    return np.flatnonzero(kept)


def studies(
    adata: AnnData, options: Options, by: str | None = None, missing: Missing = "error"
) -> dict[str | None, tuple[Array, Study]]:
    """Return the rows and the checked design of each stratum. Without `by`, its name is None."""
    needed = options.columns(adata)
    if by is not None:
        require_choice("sample column", by, adata.obs.columns)
        if by in needed:
            raise ValueError(f"{by} stands in the model, so it cannot be " + option("by") + " too.")
    if missing == "drop" and options.model != "M1" and "proportions" in adata.obsm:
        needed.append("proportions")
    rows = complete_rows(adata, [*needed, *as_list(by)], missing)
    samples = sample_data(adata, rows)
    if by is None:
        return {None: (rows, _checked(samples, options))}

    # Every stratum compares with the same level, or its effects could not be set side by side.
    first = factors(samples, options.variable)[0]
    if options.reference is None and not options.contrasts:
        options = replace(options, reference=next(iter(term(samples, (first,)).levels), None))
    levels, planned = obs.groups(samples, by), {}
    for level in levels.categories:
        within = np.flatnonzero(levels == level)
        with naming_stratum(by, level):
            part = sample_data(samples, within)
            planned[level] = rows[within], _checked(part, _varying(part, options, by, level))
    return planned


@contextmanager
def naming_stratum(by: str | None, level: str | None) -> Iterator[None]:
    """Say in which stratum an error arose."""
    try:
        yield
    except ValueError as error:
        if by is None:
            raise
        raise ValueError(f"Where {by} is {level}: " + message_of(error)) from error


def _varying(samples: AnnData, options: Options, by: str, level: str) -> Options:
    """Leave out the columns that a stratum holds constant: there is nothing to adjust for."""
    others = [*options.covariates, *options.technical]
    constant = [name for name in others if name in samples.obs and samples.obs[name].nunique() < 2]
    if constant:
        log.warning("Where %s is %s, %s does not vary.", by, level, listing(constant))
    reference = options.reference
    if isinstance(reference, Mapping):
        reference = {name: first for name, first in reference.items() if name not in constant}
    return replace(
        options,
        covariates=[name for name in options.covariates if name not in constant],
        technical=[name for name in options.technical if name not in constant],
        reference=reference,
    )


def _checked(samples: AnnData, options: Options) -> Study:
    planned = study(samples, options)
    if "slide" in samples.obs and "slide" not in options.columns(samples):
        _warn_of_slides(samples.obs["slide"], planned)
    return planned


def _warn_of_slides(column: pd.Series, planned: Study) -> None:
    slides = pd.factorize(column, use_na_sentinel=False)[0]
    between, within = slides.max(), len(slides) - slides.max() - 1
    if between and within:
        values = pd.DataFrame(planned.variable.values)
        means = values.groupby(slides).transform("mean")
        f = (means.var() / between) / ((values - means).var() / within)
        if fdtrc(between, within, f.max()) < 1e-3:
            warn(
                f"{planned.variable.name} differs between slides, so slide effects can pass for "
                "its effects. Add "
                + option("technical", ["slide"])
                + " rather than removing the batch beforehand."
            )
