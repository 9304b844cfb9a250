"""`pybrainmix convert`: between R files, tables and h5ad."""

from pathlib import Path
from typing import Annotated

import typer

from pybrainmix.cli import options


def convert(
    source: options.Input,
    target: Annotated[
        Path,
        typer.Argument(
            metavar="OUTPUT",
            help="An .h5ad file; an .rds, .rda or .RData file (needs R); or a .csv or .csv.gz "
            "table of betas, with the samples' table beside it in NAME.samples.csv.",
            show_default=False,
        ),
    ],
    cls: Annotated[
        str,
        typer.Option(
            "--class",
            help="The R class to write: (Ranged)SummarizedExperiment, RGChannelSet, "
            "(Genomic)MethylSet, (Genomic)RatioSet or matrix.",
        ),
    ] = "SummarizedExperiment",
    name: options.Name = None,
    scale: options.Scale = None,
    encoding: options.Encoding = "utf-8",
    manifest: options.Manifest = None,
    sample_sheet: options.SampleSheet = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Convert between IDAT folders, R files, tables and h5ad.

    \b
    Examples:
      pybrainmix convert mset.rds data.h5ad
      pybrainmix convert data.h5ad ratios.rds --class GenomicRatioSet
    """
    from pybrainmix.workflow.convert import convert
    from pybrainmix.workflow.inputs import Source

    given = Source(source, manifest, sample_sheet, "native", name, scale, encoding)
    convert(given, target, cls=cls, force=force)
