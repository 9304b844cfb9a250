"""AnnData zarr stores whose matrices stay on disk."""

import hashlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute.blocks import Matrix, is_lazy
from pybrainmix._core.compute.chunks import WHOLE
from pybrainmix._core.compute.threads import spans
from pybrainmix._core.files import PathLike, atomic
from pybrainmix._core.messages import log, reading, writing
from pybrainmix._core.obs import control_first
from pybrainmix._core.signals import LAYERS, Layout, Scan

_SLOTS = "obs", "var", "uns", "obsm", "varm", "obsp", "varp"
# Wider arrays in obsm, such as the out-of-band readings, stay on disk like the layers.
_WIDEST_IN_MEMORY = 10_000


def open_zarr(path: PathLike) -> AnnData:
    """Open an AnnData zarr store, whatever its chunks, without reading its matrices.

    A store that has lost a chunk is refused. A chunk that is corrupt raises when it is read.

    Returns
    -------
    AnnData
        `X`, the layers and any wide arrays in `obsm` are Dask arrays; the rest is in memory.
        Functions change this object and never the store. Save it with `write_zarr`.
    """
    import zarr

    from pybrainmix._core.compute.lazy import from_tiles
    from pybrainmix._core.compute.tiles import Tiles
    from pybrainmix.io._zarr_checks import METADATA, require_sound

    path = Path(path).expanduser()
    if _unfinished(path).is_dir() and not path.exists():
        raise FileNotFoundError(f"{path} is unfinished. Call read_idat again to resume it.")
    if not any((path / name).is_file() for name in METADATA):
        raise FileNotFoundError(f"There is no zarr store at {path}.")
    if (path / "progress").exists() or not all((path / k).is_dir() for k in ("X", "obs", "var")):
        raise ValueError(f"{path} is not a whole AnnData store: it needs X, obs and var.")
    require_sound(path)
    group = zarr.open_group(path, mode="r", use_consolidated=False)

    def read(key: str) -> Any:
        element = group[key]
        is_dense = isinstance(element, zarr.Array) and element.ndim == 2
        if is_dense and (not key.startswith("obsm/") or element.shape[1] > _WIDEST_IN_MEMORY):
            return from_tiles(Tiles.open(path / key))
        with reading(path / key):
            return anndata.io.read_elem(element)

    with reading(path):
        slots = {slot: read(slot) for slot in _SLOTS if slot in group and slot != "obsm"}
        for slot in filter(group.__contains__, ("layers", "obsm")):
            slots[slot] = {name: read(f"{slot}/{name}") for name in group[slot]}
        adata = AnnData(read("X"), **slots)
    provenance.info(adata)
    return adata


def write_zarr(adata: AnnData, path: PathLike) -> None:
    """Write a new zarr store, whole or not at all, in chunks that suit every step.

    Pending work, such as a normalisation, is done once on the way.
    """
    from pybrainmix._core.compute import lazy
    from pybrainmix._core.compute.tiles import Tiles

    path = Path(path).expanduser()
    if path.exists():
        raise FileExistsError(f"{path} exists. Write to a new store.")
    matrices: dict[str, Matrix] = {"X": container.betas(adata)}
    matrices |= {f"layers/{name}": adata.layers[name] for name in container.layer_names(adata)}
    matrices |= {f"obsm/{name}": value for name, value in adata.obsm.items() if is_lazy(value)}
    with atomic(path) as draft:
        write_annotations(adata, draft)
        targets = {Tiles.create(draft / key, m.shape, m.dtype): m for key, m in matrices.items()}
        lazy.store(targets, f"Writing {path.name}")


def write_annotations(adata: AnnData, path: Path) -> None:
    """Write all but the matrices into a store, which may hold those already."""
    import zarr
    from zarr.codecs import Crc32cCodec, ZstdCodec

    root = zarr.open_group(path, mode="a")
    root.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    for slot in ("layers", "obsm"):
        root.require_group(slot).attrs.update(
            {"encoding-type": "dict", "encoding-version": "0.1.0"}
        )
    plain = AnnData(obs=control_first(adata.obs), var=adata.var.copy())
    plain.strings_to_categoricals()
    elements = {"obs": plain.obs, "var": plain.var}
    elements |= {slot: dict(getattr(adata, slot)) for slot in ("uns", "varm", "obsp", "varp")}
    small = {name: value for name, value in adata.obsm.items() if not is_lazy(value)}
    checked = {"compressors": [ZstdCodec(level=1), Crc32cCodec()]}
    with (
        writing(path),
        anndata.settings.override(auto_shard_zarr_v3=False, allow_write_nullable_strings=True),
        zarr.config.set({"array.write_empty_chunks": True}),
    ):
        for group, members in ((root, elements), (root["obsm"], small)):
            for key, value in members.items():
                anndata.io.write_elem(group, key, value, dataset_kwargs=checked)
                _mark_whole(group[key])


def _mark_whole(element: Any) -> None:
    if hasattr(element, "members"):
        for _, member in element.members():
            _mark_whole(member)
    else:
        element.attrs[WHOLE] = True


def _unfinished(path: Path) -> Path:
    return path.with_name(f"{path.name}.unfinished")


def scans_to_store(
    read: Callable[[int], Scan],
    layout: Layout,
    obs: pd.DataFrame,
    files: Sequence[Path],
    path: Path,
    record: Callable[[AnnData], None],
) -> AnnData:
    """Stream scans into a new store, and open it.

    The store grows under another name, with a note for each finished band of samples. A later call
    on the same files does only the bands without one.
    """
    from pybrainmix._core.compute import lazy
    from pybrainmix._core.compute.tiles import BAND, Tiles

    if path.exists():
        raise FileExistsError(f"{path} exists. Open it with io.open_zarr, or name a new store.")
    draft = _unfinished(path)
    notes = draft / "progress" / _fingerprint(files, layout)
    empty = layout.allocate(0, np.uint16, beads=True)
    folders = {
        name: draft
        / (name if name == "X" else f"layers/{name}" if name in LAYERS else f"obsm/{name}")
        for name, array in empty.items()
        if array.shape[1]
    }
    if not notes.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
        write_annotations(AnnData(), draft)
        for name, folder in folders.items():
            Tiles.create(folder, (len(obs), empty[name].shape[1]), empty[name].dtype)
        notes.mkdir(parents=True)
    tiles = {name: Tiles.open(folder) for name, folder in folders.items()}

    bands = spans(len(obs), BAND)
    wanted = [rows for rows in bands if not (notes / str(rows.start)).exists()]
    if len(wanted) < len(bands):
        log.info("Resuming %s: %d of %d bands are left.", path, len(wanted), len(bands))
    lazy.for_each(
        partial(_load_band, read, layout, tiles, notes.resolve()), wanted, "Reading samples"
    )

    # From here on, an interrupted load starts again.
    arrays = {name: np.empty((len(obs), 0)) for name in empty}
    arrays |= {
        name: each[:] if name == "snps" else lazy.from_tiles(each) for name, each in tiles.items()
    }
    adata = layout.assemble(arrays, obs)
    record(adata)
    shutil.rmtree(notes)
    write_annotations(adata, draft)
    shutil.rmtree(notes.parent)
    draft.rename(path)
    return open_zarr(path)


def _fingerprint(files: Sequence[Path], layout: Layout) -> str:
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    digest = hashlib.sha256(repr(stamps).encode())
    for indices in (layout.meth, layout.unmeth, layout.negative, *layout.extras.values()):
        digest.update(indices.tobytes())
    return digest.hexdigest()


def _load_band(
    read: Callable[[int], Scan], layout: Layout, tiles: Mapping[str, Any], notes: Path, rows: slice
) -> None:
    arrays = layout.allocate(rows.stop - rows.start, np.uint16, beads=True)
    for row, sample in enumerate(range(rows.start, rows.stop)):
        layout.extract(read(sample), {name: array[row] for name, array in arrays.items()})
    for name, each in tiles.items():
        each[rows] = arrays[name]
    (notes / str(rows.start)).touch()
