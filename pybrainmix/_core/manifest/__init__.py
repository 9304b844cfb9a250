"""Array manifests: which addresses make each probe, and where it lies."""

from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest.published import ARRAYS, array_of_scan
from pybrainmix._core.manifest.table import Manifest

__all__ = ["ARRAYS", "Manifest", "ManifestLike", "array_of_scan"]

ManifestLike = Manifest | PathLike
