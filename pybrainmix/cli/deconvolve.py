"""`pybrainmix deconvolve`: cell-type proportions from any input."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pybrainmix.cli import options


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
    encoding: options.Encoding = "utf-8",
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
    from pybrainmix.workflow.deconvolve import deconvolve
    from pybrainmix.workflow.inputs import Source

    given = Source(source, manifest, sample_sheet, engine, name, scale, encoding)
    deconvolve(given, out, panel, force=force, method=method, constraint=constraint)
