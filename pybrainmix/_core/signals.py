"""From green and red readings by address to the container. IDAT files and R objects share this."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import DTypeLike

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import threads
from pybrainmix._core.manifest import Manifest
from pybrainmix._core.manifest.table import is_snp
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.signals import beta_values, detection_p

MIN_BEADS = 3
LAYERS = ("meth", "unmeth", "detection_p", "beads")


class Scan(NamedTuple):
    """One sample's readings, in the order of the layout's addresses."""

    green: Array
    red: Array
    beads: Array | None = None


class Layout:
    """Where each signal of a manifest stands among the scanned addresses.

    Probes come as in minfi: type I, then type II, each in manifest order. Those whose addresses
    were not scanned are left out. A type I probe whose colour the manifest omits reads as missing.
    """

    def __init__(self, manifest: Manifest, addresses: Array) -> None:
        self.manifest = manifest
        probes, n = manifest.probes, len(addresses)
        scanned = pd.Index(addresses)
        two = (probes["design"] == "II").to_numpy()
        red = (probes["channel"] == "Red").to_numpy()
        a = scanned.get_indexer(probes["address_a"].to_numpy(addresses.dtype, na_value=-1))
        b, second = a.copy(), probes["address_b"].to_numpy(addresses.dtype, na_value=-1)
        b[~two] = scanned.get_indexer(second[~two])
        complete = (a >= 0) & (b >= 0)
        green = (probes["channel"] == "Grn").to_numpy()
        snp = is_snp(probes.index)

        def rows(*masks: Array) -> Array:
            return np.concatenate([np.flatnonzero(complete & mask) for mask in masks])

        sites = rows(~snp & ~two, ~snp & two)
        snps = rows(snp & two, snp & red, snp & green)
        self.coverage = complete.mean()
        self.var = probes.take(sites)
        self.snp_names = probes.index[snps]

        # Positions in one array of the green readings followed by the red ones.
        meth, unmeth = b + n * red, a + n * (red | two)
        self.meth, self.unmeth = meth[sites], unmeth[sites]
        self.snp_meth, self.snp_unmeth = meth[snps], unmeth[snps]
        self.a, self.b = a[sites], b[rows(~snp & ~two)]
        self.colour = np.where(two, 2, red)[sites].astype(np.int8)
        self.colourless = np.flatnonzero(~(two | red | green)[sites])

        found = scanned.get_indexer(manifest.controls["address"])
        self.controls = manifest.controls[found >= 0].reset_index(drop=True)
        controls = found[found >= 0]
        self.negative = controls[self.controls["type"] == "NEGATIVE"]

        def both(probe_rows: Array) -> Array:
            return np.concatenate([b[probe_rows], a[probe_rows]])

        snp_addresses = np.unique(both(snps))
        self.extras = {
            "controls_green": controls,
            "controls_red": controls + n,
            "oob_green": both(rows(~snp & red)),
            "oob_red": both(rows(~snp & green)) + n,
            "snps_green": snp_addresses,
            "snps_red": snp_addresses + n,
        }
        self.addresses = {name: addresses[where % n] for name, where in self.extras.items()}

    def allocate(self, n_samples: int, dtype: DTypeLike, beads: bool) -> dict[str, Array]:
        """Return empty arrays, by key, for all that `extract` writes."""
        present = {"detection_p": len(self.negative) > 0, "beads": beads}
        names = ["X", *(name for name in LAYERS if present.get(name, True))]
        arrays = {name: np.empty((n_samples, len(self.var)), np.float32) for name in names}
        arrays["snps"] = np.empty((n_samples, len(self.snp_names)), np.float32)
        for name, where in self.extras.items():
            arrays[name] = np.empty((n_samples, len(where)), dtype)
        return arrays

    def extract(self, scan: Scan, out: Mapping[str, Array]) -> None:
        """Write one sample's row of each array."""
        readings = np.concatenate([scan.green, scan.red])
        meth, unmeth = out["meth"], out["unmeth"]
        for signal, where in ((meth, self.meth), (unmeth, self.unmeth)):
            signal[:] = readings.take(where, mode="wrap")
        meth[self.colourless] = unmeth[self.colourless] = np.nan
        if "detection_p" in out:
            total = np.add(meth, unmeth, out=out["X"])
            negative = scan.green[self.negative], scan.red[self.negative]
            detection_p(total, self.colour, *negative, out=out["detection_p"])
        beta_values(meth, unmeth, out=out["X"])
        beta_values(readings[self.snp_meth], readings[self.snp_unmeth], 100, out["snps"])
        if scan.beads is not None:
            out["beads"][:] = counts = scan.beads.take(self.a)
            for each in (counts, scan.beads.take(self.b)):
                out["beads"][np.flatnonzero(each < MIN_BEADS)] = np.nan
        for name, where in self.extras.items():
            out[name][:] = readings.take(where, mode="wrap")

    def assemble(self, arrays: Mapping[str, Array], obs: pd.DataFrame) -> AnnData:
        """Put the filled arrays in a container."""
        obsm = {name: arrays[name] for name in self.extras if arrays[name].shape[1]}
        if len(self.snp_names):
            obsm["snps"] = pd.DataFrame(arrays["snps"], obs.index, self.snp_names.copy())
        layers = {name: arrays[name] for name in LAYERS if name in arrays}
        adata = container.assembled(
            arrays["X"], obs=obs, var=self.var.copy(), layers=layers, obsm=obsm
        )
        provenance.update(
            adata,
            array=self.manifest.array,
            genome_build=self.manifest.genome_build,
            addresses={name: found.copy() for name, found in self.addresses.items() if len(found)},
            **({"controls": self.controls.copy()} if len(self.controls) else {}),
        )
        return adata


def from_scans(
    read: Callable[[int], Scan],
    layout: Layout,
    obs: pd.DataFrame,
    *,
    beads: bool,
    dtype: DTypeLike = np.uint16,
) -> AnnData:
    """Build the container from `read(i)`, the scan of each sample of `obs`, on every core.

    `dtype` is that of the control, out-of-band and SNP readings kept in `obsm`.
    """
    arrays = layout.allocate(len(obs), dtype, beads)

    def fill(i: int) -> None:
        layout.extract(read(i), {name: array[i] for name, array in arrays.items()})

    threads.for_each(fill, range(len(obs)), "Reading samples")
    return layout.assemble(arrays, obs)
