"""Finding a manifest: by an array's name, by path, or from an R object.

This stands above `_core.manifest` and `_robjects`, since one published table is an R file.
"""

from functools import cache
from pathlib import Path

import pandas as pd

from pybrainmix._core.downloads import Download, parsed_once
from pybrainmix._core.manifest import ARRAYS, Manifest, ManifestLike
from pybrainmix._core.manifest.illumina import read_illumina
from pybrainmix._core.manifest.published import read_probes
from pybrainmix._core.manifest.table import control_table, indexed
from pybrainmix._robjects.files import read_objects
from pybrainmix._robjects.probes import array_of
from pybrainmix._robjects.value import RValue


def load_manifest(source: ManifestLike) -> Manifest:
    """Return the manifest of an array by name ("450K"), or read Illumina's CSV file by path."""
    if isinstance(source, Manifest):
        return source
    for name in ARRAYS:
        if str(source).lower() == name.lower():
            return _load_published(name)
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"No manifest at {path}. Give Illumina's CSV file, zipped or not, or one of "
            f"{', '.join(ARRAYS)}."
        )
    return read_illumina(path)


def published_manifest(value: RValue) -> Manifest | None:
    """Return the downloadable manifest of the array that an object names, if it names one."""
    array = array_of(value)
    return load_manifest(array) if array in ARRAYS else None


@cache
def _load_published(name: str) -> Manifest:
    array = ARRAYS[name]
    controls = parsed_once(array.controls.sha256, lambda: _read_controls(array.controls))
    return Manifest(indexed(read_probes(array)), controls, name, "hg38")


def _read_controls(file: Download) -> pd.DataFrame:
    if file.name.endswith(".rda"):
        table: pd.DataFrame = read_objects(file.fetch())["HM27.controls"]
        return control_table(table["Address"], table["Type"], table["Name"])
    table = pd.read_csv(file.fetch())
    return control_table(table["Address_ID"], table["Control_Type"], table["Extended_Type"])
