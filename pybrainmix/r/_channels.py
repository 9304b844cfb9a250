"""Green and red readings by address, put together again from a container's signals."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.messages import listing
from pybrainmix._stats import Array


def channels(adata: AnnData, *, extended: bool) -> tuple[pd.Index, dict[str, Array]]:
    """Return the addresses, and the samples × addresses readings of an RGChannelSet."""
    if done := provenance.normalisations(adata):
        raise ValueError(
            f"An RGChannelSet holds raw readings, but this data has been through {listing(done)}. "
            "Export it before normalising, or as a MethylSet."
        )
    kept = provenance.info(adata).get("addresses", {})
    if not kept or not set(kept) <= set(adata.obsm):
        raise ValueError(
            "An RGChannelSet needs the control and out-of-band readings, which only data from "
            "IDAT files or from an RGChannelSet has. Export a MethylSet instead."
        )
    meth, unmeth = (container.layer(adata, name, "An RGChannelSet") for name in ("meth", "unmeth"))
    a, b = (adata.var[name].to_numpy(np.int32, na_value=0) for name in ("address_a", "address_b"))
    two = (adata.var["design"] == "II").to_numpy()
    red = (adata.var["channel"] == "Red").to_numpy()
    green = ~two & ~red

    # Out-of-band readings of probes that have been filtered out are left behind with them.
    others = [found for name, found in kept.items() if not name.startswith("oob")]
    addresses = pd.Index(np.unique(np.concatenate([a, b[~two], *others])))
    readings = {
        colour: np.full((adata.n_obs, len(addresses)), np.nan, np.float32)
        for colour in ("Green", "Red")
    }

    def place(colour: str, at: Array, values: Array, wanted: Array) -> None:
        readings[colour][:, addresses.get_indexer(at[wanted])] = values[:, wanted]

    for name, found in kept.items():
        colour = name.rpartition("_")[2].title()
        place(colour, found, np.asarray(adata.obsm[name]), np.isin(found, addresses))
    place("Green", np.where(two, a, b), meth, two | green)
    place("Green", a, unmeth, green)
    place("Red", b, meth, red)
    place("Red", a, unmeth, two | red)
    if extended:
        # A probe's count is that of address A, or missing if either address had too few.
        beads = np.nan_to_num(container.layer(adata, "beads", "An RGChannelSetExtended"))
        unknown = np.full_like(readings["Red"], np.nan)
        readings |= {"GreenSD": unknown, "RedSD": unknown, "NBeads": unknown.copy()}
        place("NBeads", a, beads, a > 0)
        place("NBeads", b, beads, ~two)
    return addresses.astype(str), readings
