"""The order of the steps of `meta`: from the cohorts' results to a folder of pooled ones."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
from anndata import AnnData

from pybrainmix import tl
from pybrainmix._core.compute import threads
from pybrainmix._core.messages import listing, log, option, warn
from pybrainmix.tl._meta.cohorts import stated
from pybrainmix.workflow import strata
from pybrainmix.workflow.biology import interpret, lie_on_a_real_array
from pybrainmix.workflow.command_scope import running
from pybrainmix.workflow.effects import fit_again
from pybrainmix.workflow.folder import QC_FILES, Draft, result_folder
from pybrainmix.workflow.meta.inputs import Cohort, Reading, read_cohorts
from pybrainmix.workflow.meta.report import write_report
from pybrainmix.workflow.meta.results import Pooled, Pooling
from pybrainmix.workflow.outputs import self_described, write_csv
from pybrainmix.workflow.result_files import write_regions

__all__ = ["Pooling", "execute"]

FILES = "report.html", "sites.csv.gz", "regions.csv", "regions.bed", "cohorts.csv", "pathways.csv"


def execute(
    paths: Sequence[Path], out: Path, reading: Reading, pooling: Pooling, *, force: bool = False
) -> Pooled:
    """Pool the cohorts, and write the results whole or not at all."""
    if any((out / name).exists() for name in QC_FILES if name not in FILES):
        raise FileExistsError(
            f"{out} holds the results of one cohort. Choose another " + option("out") + "."
        )
    with running() as said, result_folder(out, FILES, force, keep=paths) as draft:
        cohorts = read_cohorts(paths, reading, keep_data=not (pooling.from_tables or pooling.bacon))
        tables = {name: cohort.sites for name, cohort in cohorts.items()}
        build = reading.build if any("pos" in table for table in tables.values()) else None
        sites = tl.meta_analyze(
            tables,
            method=pooling.method,
            bacon=pooling.bacon,
            by_cohort=True,
            leave_one_out=True,
            genome_build=build,
        )
        if "probe" not in sites or not (sites["n_cohorts"] > 1).any():
            raise ValueError(f"The cohorts {listing(tables)} have no site in common.")
        _label(sites)
        regions = _regions(cohorts, sites, pooling)
        if regions is not None:
            _label(regions)
        is_real = bool(reading.genome_build) or lie_on_a_real_array(sites)
        biology = interpret(sites, regions, is_real=is_real, asks_for="genome_build")
        about = {name: table.attrs for name, table in tables.items()}
        results = Pooled(about, pooling, sites, regions, biology, said)
        _write(results, draft)
    log.info("The results are in %s. Start with report.html.", out)
    return results


def _label(table: pd.DataFrame) -> None:
    """Give the table the columns that ours have, if no cohort had them."""
    for place, (column, label) in enumerate({"cell_type": "bulk", "contrast": "effect"}.items()):
        if column not in table:
            table.insert(place + ("probe" in table), column, label)
        table[column] = table[column].astype("category")


def _regions(
    cohorts: Mapping[str, Cohort], sites: pd.DataFrame, pooling: Pooling
) -> pd.DataFrame | None:
    if "pos" not in sites or sites["pos"].isna().all():
        warn("No cohort has positions, so no regions are sought. Pass " + option("manifest") + ".")
        return None
    build = stated(sites.attrs, "genome_build")
    data = {name: each.adata for name, each in cohorts.items() if each.adata is not None}
    if len(data) == len(cohorts) and any("pos" in adata.var for adata in data.values()):
        return _resampled(data, pooling, build)
    log.info("Regions are sought from the site tables.")
    tables = {name: cohort.sites for name, cohort in cohorts.items()}
    return tl.meta_regions(tables, method=pooling.method, bacon=pooling.bacon, genome_build=build)


def _resampled(data: Mapping[str, AnnData], pooling: Pooling, build: str | None) -> pd.DataFrame:
    """Fit each cohort again as `run` did, and find the regions from the fits."""
    fits, analyses = {}, []
    for name, adata in data.items():
        fits[name], analysis = fit_again(adata)
        analyses.append(analysis)
        adata.X = None  # The fit has what it needs of them.
    regions = tl.meta_regions(
        fits,
        n_resamples=pooling.n_resamples,
        seed=pooling.seed,
        method=pooling.method,
        genome_build=build,
    )
    if (first := analyses[0]).sorted not in first.strata:
        return regions
    samples = pd.concat(
        adata.obs.loc[adata.obs["qc_left_out"] == "", own.strata].set_axis(first.strata, axis=1)
        for adata, own in zip(data.values(), analyses, strict=True)
    )
    regions = strata.labelled(regions, samples.reset_index(drop=True).rename(index=str), first)
    # Sorted types are resampled apart, so Bonferroni's correction makes fwer cover them all.
    regions["fwer"] = (regions["fwer"] * regions["cell_type"].cat.categories.size).clip(upper=1)
    return regions


def _write(results: Pooled, draft: Draft) -> None:
    with (
        threads.alongside(partial(_write_tables, results, draft)),
        draft.file("report.html") as path,
    ):
        write_report(results, path)


def _write_tables(results: Pooled, draft: Draft) -> None:
    with draft.file("cohorts.csv") as path:
        write_csv(results.by_cohort, path)
    with draft.file("sites.csv.gz") as path:
        write_csv(self_described(results.sites), path)
    if results.biology.pathways is not None:
        with draft.file("pathways.csv") as path:
            write_csv(results.biology.pathways, path)
    if results.regions is not None:
        write_regions(results.regions, draft)
