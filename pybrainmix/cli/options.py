"""Arguments that several commands share. Nothing heavy may be imported here."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer


def be_quiet(quiet: bool) -> bool:
    """Leave only errors on the screen."""
    if quiet:
        logging.getLogger("pybrainmix").setLevel(logging.ERROR)
    return quiet


Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT",
        help="An IDAT folder, a table, an R file, an h5ad file or a zarr store.",
        show_default=False,
    ),
]
OutFolder = Annotated[Path, typer.Option("--out", help="The folder for the results.")]
Manifest = Annotated[
    str | None,
    typer.Option(help="Illumina's CSV file, or 27K, 450K, EPIC or EPICv2 to download one."),
]
Manifests = Annotated[
    list[str] | None,
    typer.Option(
        "--manifest",
        help="Illumina's CSV file, or 27K, 450K, EPIC or EPICv2 to download one. Repeat it for "
        "IDAT files of several arrays.",
    ),
]
SampleSheet = Annotated[
    Path | None, typer.Option(help="The samples' table. An IDAT folder is searched for one.")
]
Name = Annotated[
    str | None, typer.Option(help="The object to read, where an R file holds several.")
]
Scale = Annotated[
    Literal["beta", "m", "percent"] | None,
    typer.Option(case_sensitive=False, help="What a table's values are, if it does not say."),
]
Encoding = Annotated[str, typer.Option(help="Of the text files read, such as cp1252.")]
Engine = Annotated[
    Literal["native", "r"],
    typer.Option(case_sensitive=False, help="What reads and preprocesses the data."),
]
Seed = Annotated[int, typer.Option(min=0, help="The seed of all that is random.")]
Force = Annotated[bool, typer.Option("--force", help="Replace earlier results.")]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", callback=be_quiet, help="Print nothing but errors.")
]
OutOfCore = Annotated[
    bool | None,
    typer.Option(
        "--out-of-core/--in-memory",
        help="By default zarr stores, and IDAT folders too large for memory, stay on disk.",
        show_default=False,
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A running Dask scheduler to work on.")
]
SkipChecks = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CHECKS", help="Quality checks not to run, such as identity for identical twins."
    ),
]
Sex = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The stated sex, if its name is unusual.")
]
SexCodes = Annotated[str | None, typer.Option(help="What coded sexes mean, as 1=M,2=F.")]
Donor = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The donor, if its name is unusual.")
]
Age = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The age in years, if its name is unusual.")
]


def codes(text: str | None) -> dict[str, str]:
    """Read pairs such as 1=M,2=F."""
    return dict(pair.partition("=")[::2] for pair in names([text or ""]))


def names(given: list[str] | None) -> list[str]:
    """Split an option that may be repeated, or list its values with commas."""
    return [name.strip() for each in given or [] for name in each.split(",") if name.strip()]
