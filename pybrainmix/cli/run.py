"""`pybrainmix run`: the main job."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pybrainmix.cli import options

if TYPE_CHECKING:
    from pybrainmix.tl._composition import CellTypes


def run(
    source: options.Input,
    variable: Annotated[str, typer.Option(metavar="COLUMN", help="The sample column to test.")],
    out: options.OutFolder,
    covariates: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="To adjust for in each cell type, as age,sex."),
    ] = None,
    technical: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="To adjust for in the bulk, as slide,plate."),
    ] = None,
    block: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The donor, if some gave several samples.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="The group that others are compared with.")
    ] = None,
    model: Annotated[
        Literal["M1", "M2", "M3"],
        typer.Option(
            case_sensitive=False,
            help="M2 tests each cell type; M3 the bulk, adjusted for composition; M1 unadjusted.",
        ),
    ] = "M2",
    cell_types: Annotated[
        str | None,
        typer.Option(
            help="'all', or merged types such as neuron=A,glia=B+C.  [default: neurons and glia]"
        ),
    ] = None,
    panel: Annotated[
        str | None,
        typer.Option(
            help="A published panel's name, or a panel file.  [default: the input's own "
            "proportions, or else brain-1-anova]"
        ),
    ] = None,
    manifest: options.Manifest = None,
    sample_sheet: options.SampleSheet = None,
    name: options.Name = None,
    scale: options.Scale = None,
    engine: options.Engine = "native",
    resamples: Annotated[int, typer.Option(min=1, help="For the regions' null.")] = 1000,
    seed: options.Seed = 0,
    sex: options.Sex = None,
    sex_codes: options.SexCodes = None,
    donor: options.Donor = None,
    skip_checks: options.SkipChecks = None,
    out_of_core: options.OutOfCore = None,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Go from raw data to cell-type-specific sites and regions.

    Runs quality control, pfilter, dasen, deconvolution, site models and regions, and skips the
    steps that the input has behind it. Writes report.html, qc.csv, proportions.csv, sites.csv.gz,
    regions.csv, regions.bed and data.h5ad (out of core, data.zarr).

    \b
    Examples:
      pybrainmix run idats/ --variable diagnosis --covariates age,sex --out results/
      pybrainmix run mset.rds --variable region --block donor --out results/
      pybrainmix run betas.csv --sample-sheet pheno.csv --manifest EPIC --variable braak --out r/
    """
    from pybrainmix.panels._published import resolve
    from pybrainmix.workflow.inputs import Source
    from pybrainmix.workflow.jobs import execute
    from pybrainmix.workflow.pipeline import Analysis

    analysis = Analysis(
        variable,
        options.names(covariates),
        options.names(technical),
        model,
        _cell_types(cell_types),
        block,
        reference,
        resolve(panel) if panel else None,
        resamples,
        seed,
    )
    execute(
        Source(source, manifest, sample_sheet, engine, name, scale),
        out,
        analysis,
        force=force,
        out_of_core=out_of_core,
        scheduler=scheduler,
        checks=options.checks(sex, sex_codes, donor, skip_checks),
    )


def _cell_types(text: str | None) -> "CellTypes":
    if text is None or text.lower() == "all":
        return "all" if text else None
    parts = [part.partition("=") for part in options.names([text])]
    return {
        name.strip(): [member.strip() for member in members.split("+")] if members else [name]
        for name, _, members in parts
    }
