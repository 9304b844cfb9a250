"""`pybrainmix deconvolve`: cell-type proportions from any input."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pybrainmix.cli import options

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

_FILES = "proportions.csv", "fit.csv", "best_estimates.csv", "models.csv"


def deconvolve(
    source: options.Input,
    out: Annotated[
        Path, typer.Option("--out", help="The folder for the results, or one .csv file for all.")
    ],
    panel: Annotated[
        str,
        typer.Option(help="A published panel's name, a panel file, or 'all' for the 15 models."),
    ] = "brain-1-anova",
    method: Annotated[
        Literal["auto", "gls", "houseman", "rpc"],
        typer.Option(case_sensitive=False, help="The solver; auto is the panel's own."),
    ] = "auto",
    constraint: Annotated[
        Literal["nonnegative", "sum_to_one", "at_most_one"] | None,
        typer.Option(help="By default the panel's own."),
    ] = None,
    manifest: options.Manifest = None,
    sample_sheet: options.SampleSheet = None,
    name: options.Name = None,
    scale: options.Scale = None,
    engine: options.Engine = "native",
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Estimate cell-type proportions. Raw intensities are filtered and normalised first.

    Writes proportions.csv, and fit.csv with CETYGO and the 95% intervals. With --panel all it adds
    best_estimates.csv and models.csv.

    \b
    Examples:
      pybrainmix deconvolve idats/ --out results/
      pybrainmix deconvolve betas.csv --panel cortex.json --out proportions.csv
    """
    import pandas as pd

    from pybrainmix import tl
    from pybrainmix._core.messages import log
    from pybrainmix.panels._estimate import Estimator
    from pybrainmix.panels._published import BRAIN_MODELS, resolve
    from pybrainmix.tl._deconvolve import ALL_MODELS
    from pybrainmix.workflow import pipeline
    from pybrainmix.workflow.inputs import Source
    from pybrainmix.workflow.outputs import require_free, result_folder, write_csv

    single = out.name.lower().endswith((".csv", ".csv.gz"))
    for kept in filter(None, (source, sample_sheet, Path(panel))):
        require_free([out] if single else [out / name for name in _FILES], force, keep=kept)
    solver: dict[str, Any] = {"method": method, "constraint": constraint}
    run_all = panel.lower() == ALL_MODELS
    chosen = Estimator.of(resolve(BRAIN_MODELS[0] if run_all else panel), **solver).panel

    adata = Source(source, manifest, sample_sheet, engine, name, scale).read()
    adata = pipeline.filtered(adata, engine)
    pipeline.normalise(adata, engine)
    tl.deconvolve(adata, ALL_MODELS if run_all else chosen, **solver)

    tables = _tables(adata, run_all)
    if single:
        if run_all:
            tables[2] = tables[2].add_prefix("best:")
        tables = [pd.concat(tables, axis=1)]
    folder, names = (out.parent, (out.name,)) if single else (out, _FILES)
    with result_folder(folder, names) as draft:
        for name, table in zip(names, tables, strict=False):
            write_csv(table.reset_index(names="sample"), draft / name)
    log.info("Wrote the proportions of %d samples to %s.", adata.n_obs, out)


def _tables(adata: "AnnData", run_all: bool) -> list["pd.DataFrame"]:
    """Return the contents of the files, in their order."""
    results, fit = adata.obsm, adata.obs[["cetygo", "markers_missing"]]
    for end in ("lower", "upper"):
        fit = fit.join(results[f"proportions_{end}"].add_suffix(f":{end}"))
    tables = [results["proportions"], fit]
    if run_all:
        scores = results["model_cetygo"].add_suffix(":cetygo")
        tables += [results["best_estimates"], results["model_proportions"].join(scores)]
    return tables
