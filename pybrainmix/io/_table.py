"""Tables of betas or signals: CSV, TSV, workbooks, GEO's files and GenomeStudio's exports."""

from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.container import Scale
from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest import ManifestLike
from pybrainmix._core.messages import log, message_of, require_choice
from pybrainmix._core.signals import MIN_BEADS
from pybrainmix._manifests import load_manifest
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix.io._table_layout import locate_values, read_contents
from pybrainmix.io._table_samples import add_samples, geo_array
from pybrainmix.io._table_scale import to_betas


def read_table(
    path: PathLike,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    manifest: ManifestLike | None = None,
    scale: Scale | None = None,
    genome_build: str | None = None,
) -> AnnData:
    """Read betas or signals from delimited text or a workbook, gzipped or not.

    The layout is recognised: probes in rows or in columns, GEO's series matrices and signal
    files, GenomeStudio's reports, and matrices with `chrom` and `pos` columns.

    Parameters
    ----------
    path
        The table.
    samples
        A table of samples or a sample sheet, joined on whichever column names the samples.
        Samples without a row are left out, with a warning.
    manifest
        Illumina's CSV file, or "27K", "450K", "EPIC" or "EPICv2". It supplies the positions, and
        the design types that dasen needs.
    scale
        "beta", "m" (M-values) or "percent", if the file does not say. Values that cannot be betas
        are otherwise refused.
    genome_build
        That of the table's own positions, such as "hg19".

    Returns
    -------
    AnnData
        Betas in `X`: the table's, or else M / (M + U). The layers `meth`, `unmeth`, `detection_p`
        and `beads` where the table has them, and its `rs` probes in `obsm["snps"]`.
    """
    if scale is not None:
        require_choice("scale", scale, get_args(Scale))
    path = Path(path).expanduser()
    array = None if manifest is None else load_manifest(manifest)
    grid = locate_values(path)
    matrices, obs, var = read_contents(grid)
    if samples is not None:
        obs, kept = add_samples(obs, samples)
        matrices = matrices if kept.all() else {k: m[kept] for k, m in matrices.items()}

    if any(((p < 0) | (p > 1)).any() for p in matrices.get("detection_p", [])):
        raise ValueError(f"{path} has detection p-values outside 0 to 1. Check its header.")
    if "values" in matrices:
        betas = matrices.pop("values")
        scale = to_betas(betas, scale, grid, obs.index)
    else:
        betas = beta_values(matrices["meth"], matrices["unmeth"])
    if counts := [matrices.pop(key) for key in ("beads_a", "beads_b") if key in matrices]:
        matrices["beads"] = np.where(np.fmin.reduce(counts) >= MIN_BEADS, counts[0], np.nan)
    if genome_build is not None and "pos" not in var:
        raise ValueError(f"genome_build is for a table's own positions, but {path} has none.")
    try:
        adata = container.build(
            betas,
            obs,
            var,
            layers=matrices,
            manifest=array,
            array=geo_array(grid.above),
            genome_build=genome_build or provenance.UNKNOWN,
        )
    except ValueError as error:
        raise ValueError(f"{path}: " + message_of(error)) from error
    sources = {"path": path, "samples": samples, "manifest": manifest}
    named = {k: v if isinstance(v, str | Path) else None for k, v in sources.items()}
    provenance.record(adata, "read_table", {**named, "scale": scale, "genome_build": genome_build})
    log.info("Read %d samples × %d probes from %s.", *adata.shape, path)
    return adata
