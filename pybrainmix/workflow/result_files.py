"""The tables and the data that `run` and `qc` leave in their folder."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from anndata import AnnData

from pybrainmix import io
from pybrainmix._core import obs
from pybrainmix._core.compute import blocks
from pybrainmix.io._h5ad import begin_h5ad, complete_h5ad
from pybrainmix.io._zarr import write_annotations
from pybrainmix.workflow import strata
from pybrainmix.workflow.folder import Draft
from pybrainmix.workflow.outputs import self_described, write_csv
from pybrainmix.workflow.results import Results


def begin_data(parts: dict[str, Any], draft: Draft) -> None:
    """Write the parts of data.h5ad that are final, by their place in it, and let go of them."""
    if parts:
        with draft.file("data.h5ad") as path:
            begin_h5ad(parts, path)


def write_data(adata: AnnData, draft: Draft) -> None:
    """Write the container, or as much of it as is not on disk yet."""
    is_lazy = blocks.is_lazy(adata.X)
    with draft.file("data.zarr" if is_lazy else "data.h5ad") as path:
        (write_annotations if is_lazy else complete_h5ad)(adata, path)


def write_probes(adata: AnnData, sites: pd.DataFrame, draft: Draft) -> None:
    """Write the large tables: that of the sites and, into data.h5ad, those of the container."""
    if not blocks.is_lazy(adata.X):
        begin_data({"var": adata.var, "obsm": dict(adata.obsm)}, draft)
    with draft.file("sites.csv.gz") as path:
        write_csv(self_described(sites), path)


def write_tables(results: Results, draft: Draft) -> None:
    """Write all the other tables."""
    for name, table in _tables(results):
        with draft.file(name) as path:
            write_csv(table, path)
    if results.regions is not None:
        write_regions(results.regions, draft)


def write_regions(regions: pd.DataFrame, draft: Draft) -> None:
    """Write all regions as a table, and the significant ones as a BED file."""
    with draft.file("regions.csv") as path:
        write_csv(self_described(regions), path)
    with draft.file("regions.bed") as path:
        called = regions[regions["fwer"] <= 0.05]
        io.write_bed(called.assign(cell_type=strata.named(called)), path)


def _tables(results: Results) -> Iterator[tuple[str, pd.DataFrame]]:
    adata, samples = results.adata, results.screened.obs
    if results.tested:
        samples = samples.assign(qc_left_out=pd.Series(results.left_out, dtype=object))
    yield "qc.csv", _by_sample(samples)
    if results.tested and "proportions" in adata.obsm:
        proportions = pd.DataFrame(adata.obsm["proportions"], adata.obs_names)
        yield "proportions.csv", _by_sample(proportions)
    if results.pathways is not None:
        yield "pathways.csv", results.pathways


def _by_sample(table: pd.DataFrame) -> pd.DataFrame:
    return obs.storable(table.reset_index(names="sample", allow_duplicates=True))
