"""`pybrainmix deconvolve`: cell-type proportions from any input."""

from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from pybrainmix import pp, tl
from pybrainmix._core.messages import log
from pybrainmix.panels._estimate import Estimator
from pybrainmix.panels._published import BRAIN_MODELS
from pybrainmix.tl._deconvolve import ALL_MODELS
from pybrainmix.workflow import preprocessing
from pybrainmix.workflow.folder import require_free, result_folder
from pybrainmix.workflow.inputs import Source
from pybrainmix.workflow.outputs import write_csv

_FILES = "proportions.csv", "fit.csv", "best_estimates.csv", "models.csv"


def deconvolve(source: Source, out: Path, panel: str, *, force: bool, **solver: Any) -> None:
    """Write the estimates into a folder, or side by side into one CSV file."""
    inputs = [*source.paths, Path(panel)]
    if out.name.lower().endswith((".csv", ".csv.gz")):
        require_free([out], force, keep=inputs)
        tables = _estimates(source, panel, solver)
        tables[2:3] = [best.add_prefix("best:") for best in tables[2:3]]
        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(pd.concat(tables, axis=1).reset_index(names="sample"), out)
    else:
        with result_folder(out, _FILES, force, keep=inputs) as draft:
            tables = _estimates(source, panel, solver)
            for name, table in zip(_FILES, tables, strict=False):
                with draft.file(name) as path:
                    write_csv(table.reset_index(names="sample"), path)
    log.info("Wrote the proportions of %d samples to %s.", len(tables[0]), out)


def _estimates(source: Source, panel: str, solver: dict[str, Any]) -> list[pd.DataFrame]:
    run_all = panel.lower() == ALL_MODELS
    chosen = Estimator.of(source.panel(BRAIN_MODELS[0] if run_all else panel), **solver).panel
    adata = preprocessing.filtered(source.read(), source.engine)
    if preprocessing.has_raw_intensities(adata):
        pp.dasen(adata, engine=source.engine, overwrite=True)
    tl.deconvolve(adata, ALL_MODELS if run_all else chosen, **solver)
    return _tables(adata, run_all)


def _tables(adata: AnnData, run_all: bool) -> list[pd.DataFrame]:
    """Return the contents of the files, in their order."""
    results, fit = adata.obsm, adata.obs[["cetygo", "markers_missing"]]
    for end in ("lower", "upper"):
        fit = fit.join(results[f"proportions_{end}"].add_suffix(f":{end}"))
    tables = [results["proportions"], fit]
    if run_all:
        scores = results["model_cetygo"].add_suffix(":cetygo")
        tables += [results["best_estimates"], results["model_proportions"].join(scores)]
    return tables
