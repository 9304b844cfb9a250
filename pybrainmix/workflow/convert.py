"""`pybrainmix convert`: between R files, tables and h5ad."""

from pathlib import Path

from anndata import AnnData

from pybrainmix import r
from pybrainmix._core.messages import log, require_choice
from pybrainmix._robjects.files import SUFFIXES
from pybrainmix.io._h5ad import write_h5ad
from pybrainmix.workflow.folder import require_free
from pybrainmix.workflow.inputs import Source
from pybrainmix.workflow.outputs import write_csv

_TABLES = (".csv", ".csv.gz")


def convert(source: Source, target: Path, *, cls: str, force: bool) -> None:
    """Write the input in the format that the target's name asks for. `cls` is R's class."""
    suffix = ".csv.gz" if target.name.endswith(".csv.gz") else target.suffix.lower()
    require_choice("kind of output", suffix, (".h5ad", *SUFFIXES, *_TABLES))
    beside = target.with_name(f"{target.name[: -len(suffix)]}.samples.csv")
    require_free([target, beside] if suffix in _TABLES else [target], force, keep=source.paths)

    adata = source.read().to_memory() if source.is_lazy else source.read()
    target.parent.mkdir(parents=True, exist_ok=True)
    if suffix in SUFFIXES:
        r.write_rds(adata, target, cls=cls)  # type: ignore[arg-type]
    elif suffix in _TABLES:
        _write_tables(adata, target, beside)
    else:
        write_h5ad(adata, target)
    log.info("Wrote %d samples × %d probes to %s.", *adata.shape, target)


def _write_tables(adata: AnnData, betas: Path, samples: Path) -> None:
    write_csv(adata.to_df().T.reset_index(names="probe"), betas)
    key = "sample" if "sample" not in adata.obs else "sample_name"
    write_csv(adata.obs.reset_index(names=key, allow_duplicates=True), samples)
