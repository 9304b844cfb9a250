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
from pybrainmix._core.samples import join
from pybrainmix._core.signals import MIN_BEADS
from pybrainmix._manifests import load_manifest
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix.io import _geo
from pybrainmix.io._sample_table import sample_table
from pybrainmix.io._table_header import locate_values
from pybrainmix.io._table_layout import read_contents
from pybrainmix.io._table_scale import to_betas


def read_table(
    path: PathLike,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    manifest: ManifestLike | None = None,
    scale: Scale | None = None,
    genome_build: str | None = None,
    encoding: str = "utf-8",
) -> AnnData:
    """Read betas or signals from delimited text or a workbook, gzipped or not.

    The layout is recognised: probes in rows or in columns, GEO's series matrices and signal
    files, GenomeStudio's reports, the files of TCGA, the GDC and methylprep, and matrices with
    `chrom` and `pos` columns.

    Parameters
    ----------
    path
        The table.
    samples
        A table of samples, a sample sheet or a GEO series matrix, joined on whichever column names
        the samples. Samples without a row are left out, with a warning.
    manifest
        Illumina's CSV file, or "27K", "450K", "EPIC" or "EPICv2". It supplies the positions, and
        the design types that dasen needs.
    scale
        "beta", "m" (M-values) or "percent", if the file does not say. Values that cannot be betas
        are otherwise refused.
    genome_build
        That of the table's own positions, such as "hg19", if it has no column `GENOME_BUILD`.
    encoding
        That of the table and of `samples`, such as "cp1252" or "utf-16".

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
    table = None if samples is None else sample_table(samples, encoding)
    grid = locate_values(path, encoding)
    matrices, obs, var, stated_build = read_contents(grid)
    if table is not None:
        names, obs = obs.index, join(obs, table)
        kept = names.isin(obs.index)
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
            array=_geo.array(grid.above),
            genome_build=genome_build or stated_build,
        )
    except ValueError as error:
        raise ValueError(f"{path}: " + message_of(error)) from error
    sources = {"path": path, "samples": samples, "manifest": manifest}
    named = {k: v if isinstance(v, str | Path) else None for k, v in sources.items()}
    provenance.record(adata, "read_table", {**named, "scale": scale, "genome_build": genome_build})
    log.info("Read %d samples × %d probes from %s.", *adata.shape, path)
    return adata
