"""Array manifests: which addresses make each probe, and where it lies."""

from pathlib import Path

from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest.illumina import read_illumina
from pybrainmix._core.manifest.published import ARRAYS, array_of_scan, load_published
from pybrainmix._core.manifest.table import Manifest

__all__ = ["ARRAYS", "Manifest", "ManifestLike", "array_of_scan", "load_manifest"]

ManifestLike = Manifest | PathLike


def load_manifest(source: ManifestLike) -> Manifest:
    """Return the manifest of an array by name ("450K"), or read Illumina's CSV file by path."""
    if isinstance(source, Manifest):
        return source
    for name in ARRAYS:
        if str(source).lower() == name.lower():
            return load_published(name)
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"No manifest at {path}. Give Illumina's CSV file, or one of {', '.join(ARRAYS)}."
        )
    return read_illumina(path)
