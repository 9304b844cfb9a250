"""`pybrainmix meta`: from several cohorts' results to one."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pybrainmix.cli import options


def meta(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="COHORT...",
            help="Each a results folder of run, or a table from limma, METAL or meffil.",
            show_default=False,
        ),
    ],
    out: options.OutFolder,
    names: Annotated[
        list[str] | None,
        typer.Option(help="The cohorts' names, in order. By default those of the inputs."),
    ] = None,
    method: Annotated[
        Literal["reml", "dl", "fixed"],
        typer.Option(case_sensitive=False, help="Random effects (reml, dl) or a common effect."),
    ] = "reml",
    bacon: Annotated[
        bool, typer.Option("--bacon", help="Correct each cohort's bias and inflation first.")
    ] = False,
    regions: Annotated[
        Literal["auto", "tables"],
        typer.Option(
            case_sensitive=False,
            help="By default regions are resampled from the cohorts' data, if all folders hold it.",
        ),
    ] = "auto",
    model: Annotated[
        Literal["M1", "M2", "M3"] | None,
        typer.Option(case_sensitive=False, help="The model of the tables that do not say."),
    ] = None,
    scale: Annotated[
        Literal["beta", "m"] | None,
        typer.Option(case_sensitive=False, help="The scale of the tables that do not say."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(help="The tables' unusual column names, as estimate=b_braak,se=se_braak."),
    ] = None,
    manifest: Annotated[
        str | None,
        typer.Option(help="For tables without positions: Illumina's CSV file, or 450K, EPIC, ..."),
    ] = None,
    genome_build: Annotated[
        str | None,
        typer.Option(help="The build to report on, and that of the tables that do not say."),
    ] = None,
    encoding: options.Encoding = "utf-8",
    resamples: Annotated[int, typer.Option(min=1, help="For the regions' null.")] = 1000,
    seed: options.Seed = 0,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Pool the sites and regions of several cohorts.

    Writes report.html, sites.csv.gz, regions.csv, regions.bed, pathways.csv and cohorts.csv.

    \b
    Example:
      pybrainmix meta results-a/ results-b/ limma-c.csv --out pooled/
    """
    from pybrainmix.workflow.meta.inputs import Reading
    from pybrainmix.workflow.meta.pipeline import Pooling, execute

    chosen = options.codes(",".join(columns or []))
    execute(
        inputs,
        out,
        Reading(options.names(names), model, scale, chosen, manifest, genome_build, encoding),
        Pooling(method, bacon, regions == "tables", resamples, seed),
        force=force,
    )
