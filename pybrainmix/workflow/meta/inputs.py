"""The cohorts of a meta-analysis: results folders of `run`, and other people's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from anndata import AnnData

from pybrainmix import io
from pybrainmix._core import provenance
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.messages import option
from pybrainmix._core.probes import base_names
from pybrainmix._manifests import load_manifest
from pybrainmix.io._h5ad import read_h5ad
from pybrainmix.tl._meta.cohorts import stated

_SITES = "sites.csv.gz"
_RECORDED = "variable", "model", "scale", "by", "array", "genome_build"


@dataclass(frozen=True)
class Reading:
    """The options that say how to read the cohorts."""

    names: Sequence[str] = ()
    model: str | None = None
    scale: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    manifest: str | None = None
    genome_build: str | None = None
    encoding: str = "utf-8"

    @property
    def build(self) -> str | None:
        """The build as tables spell it, so that GRCh37 is hg19."""
        named = build_named_in(self.genome_build or "")
        return self.genome_build if named == provenance.UNKNOWN else named


@dataclass(frozen=True)
class Cohort:
    """A cohort's sites and, if `run` left them and they are wanted, its data."""

    sites: pd.DataFrame
    adata: AnnData | None = None


def read_cohorts(paths: Sequence[Path], how: Reading, *, keep_data: bool) -> dict[str, Cohort]:
    """Return the cohorts by name."""
    if len(paths) < 2:
        raise ValueError("A meta-analysis takes two cohorts or more.")
    tables = [_table_in(path) for path in paths]
    for i, table in enumerate(tables):
        if any(table.samefile(other) for other in tables[:i]):
            raise ValueError(f"{paths[i]} is given twice. A cohort must count once.")
    keep_data = keep_data and all(map(_data_beside, tables))
    return {
        name: _read(table, how, keep_data)
        for name, table in zip(_names(tables, how.names), tables, strict=True)
    }


def _table_in(path: Path) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if path.is_dir() and not (path / _SITES).is_file():
        raise FileNotFoundError(f"{path} has no {_SITES}, so it is no results folder of run.")
    return path / _SITES if path.is_dir() else path


def _data_beside(table: Path) -> Path | None:
    stores = (table.with_name(name) for name in ("data.h5ad", "data.zarr"))
    return next((path for path in stores if table.name == _SITES and path.exists()), None)


def _names(tables: Sequence[Path], given: Sequence[str]) -> list[str]:
    """Name each cohort by the last part of its path that tells them all apart."""
    if given:
        if len(set(given)) != len(given) or len(given) != len(tables):
            raise ValueError(
                option("names") + f" must give each of the {len(tables)} cohorts a name of its own."
            )
        return list(given)
    parts = []
    for table in map(Path.absolute, tables):
        stem = Path(table.name.removesuffix(".gz")).stem
        parts.append([*table.parent.resolve().parts[1:], *[stem] * (table.name != _SITES)])
    for depth in range(1, max(map(len, parts)) + 1):
        for names in (
            ["".join(each[-depth:][:1]) for each in parts],
            ["-".join(each[-depth:]) for each in parts],
        ):
            if len(set(names)) == len(names):
                return names
    raise ValueError(
        "The inputs' names do not tell the cohorts apart. Pass " + option("names") + "."
    )


def _read(table: Path, how: Reading, keep_data: bool) -> Cohort:
    ours = table.name == _SITES
    sites = io.read_summary_statistics(
        table, columns=None if ours else how.columns, encoding="utf-8" if ours else how.encoding
    )
    adata = None
    if store := _data_beside(table):
        slots = ["uns", *["X", "obs", "var", "obsm"] * keep_data]
        adata = io.open_zarr(store) if store.is_dir() else read_h5ad(store, slots)
        steps = [step for step in provenance.steps(adata) if step.name == "differential"]
        record = {
            "scale": "beta",
            **provenance.info(adata),
            **(steps[-1].arguments if steps else {}),
        }
        sites.attrs |= {key: record[key] for key in _RECORDED if stated(record, key)}
        if not (keep_data and steps and "options" in record):
            adata = None
    given = {"model": how.model, "scale": how.scale, "genome_build": how.build}
    sites.attrs |= {key: x for key, x in given.items() if x and not stated(sites.attrs, key)}
    if how.manifest and "pos" not in sites:
        _place(sites, how.manifest)
    return Cohort(sites, adata)


def _place(sites: pd.DataFrame, name: str) -> None:
    """Give a table the positions and genes of a manifest."""
    manifest = load_manifest(name)
    probes = manifest.probes.filter(["chrom", "pos", "gene"])
    probes = probes.set_axis(base_names(probes.index))
    found = probes[~probes.index.duplicated()].reindex(base_names(pd.Index(sites["probe"])))
    for column, values in found.items():
        if column != "gene" or column not in sites:
            sites[column] = values.array
    sites.attrs["genome_build"] = manifest.genome_build
