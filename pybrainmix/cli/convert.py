"""`pybrainmix convert`: between R files, tables and h5ad."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pybrainmix.cli import options

if TYPE_CHECKING:
    from anndata import AnnData

_TABLES = (".csv", ".csv.gz")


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
    from pybrainmix import r
    from pybrainmix._core.compute.blocks import is_lazy
    from pybrainmix._core.files import atomic
    from pybrainmix._core.messages import log, require_choice
    from pybrainmix._robjects.files import SUFFIXES
    from pybrainmix.workflow.inputs import Source
    from pybrainmix.workflow.outputs import require_free

    suffix = ".csv.gz" if target.name.endswith(".csv.gz") else target.suffix.lower()
    require_choice("kind of output", suffix, (".h5ad", *SUFFIXES, *_TABLES))
    beside = target.with_name(f"{target.name[: -len(suffix)]}.samples.csv")
    for kept in filter(None, (source, sample_sheet)):
        require_free([target, beside] if suffix in _TABLES else [target], force, keep=kept)

    adata = Source(source, manifest, sample_sheet, "native", name, scale).read()
    adata = adata.to_memory() if is_lazy(adata.X) else adata
    target.parent.mkdir(parents=True, exist_ok=True)
    if suffix in SUFFIXES:
        r.write_rds(adata, target, cls=cls)  # type: ignore[arg-type]
    elif suffix in _TABLES:
        _write_tables(adata, target, beside)
    else:
        with atomic(target) as draft:
            adata.write_h5ad(draft)
    log.info("Wrote %d samples × %d probes to %s.", *adata.shape, target)


def _write_tables(adata: "AnnData", betas: Path, samples: Path) -> None:
    from pybrainmix.workflow.outputs import write_csv

    write_csv(adata.to_df().T.reset_index(names="probe"), betas)
    key = "sample" if "sample" not in adata.obs else "sample_name"
    write_csv(adata.obs.reset_index(names=key, allow_duplicates=True), samples)
