"""`pybrainmix run`: the main job."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pybrainmix.cli import options

if TYPE_CHECKING:
    from pybrainmix.tl._model.composition import CellTypes


def run(
    source: options.Input,
    variable: Annotated[
        str, typer.Option(metavar="TERM", help="The column to test, or a term such as dx:sex.")
    ],
    out: options.OutFolder,
    covariates: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TERMS",
            help="To adjust for in each cell type, as age,age^2,sex or best_estimates.",
        ),
    ] = None,
    technical: Annotated[
        list[str] | None,
        typer.Option(metavar="TERMS", help="To adjust for in the bulk, as slide,plate."),
    ] = None,
    block: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Groups of samples that are not independent.  [default: repeated donors]",
        ),
    ] = None,
    independent_samples: Annotated[
        bool, typer.Option("--independent-samples", help="Do not block on repeated donors.")
    ] = False,
    reference: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="The group that others are compared with.")
    ] = None,
    contrasts: Annotated[
        list[str] | None,
        typer.Option(metavar="'A - B'", help="Comparisons among the variable's levels to report."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Analyse each of its levels apart.")
    ] = None,
    missing: Annotated[
        Literal["error", "drop"],
        typer.Option(case_sensitive=False, help="What to do with samples that lack a value."),
    ] = "error",
    model: Annotated[
        Literal["M1", "M2", "M3"] | None,
        typer.Option(
            case_sensitive=False,
            help="M2 tests each cell type; M3 the bulk, adjusted for composition; M1 unadjusted."
            "  [default: M2]",
        ),
    ] = None,
    test_scale: Annotated[
        Literal["beta", "m"],
        typer.Option(case_sensitive=False, help="Test betas or, under M1 and M3, M-values."),
    ] = "beta",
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
    sorted: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The cell type of sorted nuclei, to test within each."),
    ] = None,
    normalize: Annotated[
        str | None,
        typer.Option(
            metavar="METHOD",
            help="dasen, adjusted-dasen, funnorm, bmiq, noob or none.  [default: dasen, adjusted "
            "unless the samples are all of one sex]",
        ),
    ] = None,
    keep_masked_probes: Annotated[
        bool,
        typer.Option("--keep-masked-probes", help="Test cross-hybridising and SNP probes too."),
    ] = False,
    manifest: options.Manifests = None,
    sample_sheet: options.SampleSheet = None,
    name: options.Name = None,
    scale: options.Scale = None,
    encoding: options.Encoding = "utf-8",
    engine: options.Engine = "native",
    resamples: Annotated[int, typer.Option(min=1, help="For the regions' null.")] = 1000,
    seed: options.Seed = 0,
    sex: options.Sex = None,
    sex_codes: options.SexCodes = None,
    donor: options.Donor = None,
    age: options.Age = None,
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
      pybrainmix run mset.rds --variable dx --contrasts "AD - MCI" --by region --out results/
      pybrainmix run nuclei/ --variable diagnosis --sorted Cell_Type --out results/
      pybrainmix run betas.csv --sample-sheet pheno.csv --manifest EPIC --variable braak --out r/
    """
    from pybrainmix.workflow.run import run

    run(
        source,
        variable,
        out=out,
        covariates=options.names(covariates),
        technical=options.names(technical),
        block=block,
        independent_samples=independent_samples,
        reference=reference,
        contrasts=options.names(contrasts),
        by=by,
        missing=missing,
        model=model,
        test_scale=test_scale,
        cell_types=_cell_types(cell_types),
        panel=panel or None,
        sorted=sorted,
        normalize=normalize,
        keep_masked_probes=keep_masked_probes,
        manifest=manifest,
        sample_sheet=sample_sheet,
        name=name,
        scale=scale,
        encoding=encoding,
        engine=engine,
        resamples=resamples,
        seed=seed,
        sex=sex,
        sex_codes=options.codes(sex_codes),
        donor=donor,
        age=age,
        skip_checks=options.names(skip_checks),
        out_of_core=out_of_core,
        scheduler=scheduler,
        force=force,
    )


def _cell_types(text: str | None) -> "CellTypes":
    if text is None or text.lower() == "all":
        return "all" if text else None
    parts = [part.partition("=") for part in options.names([text])]
    return {
        name.strip(): [member.strip() for member in members.split("+")] if members else [name]
        for name, _, members in parts
    }
