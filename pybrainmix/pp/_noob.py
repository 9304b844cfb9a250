"""noob background and dye correction."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing, log
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.noob import fit
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix._stats.preprocess.tally import look_up, tally

# The types of the normalisation controls. The last are the 27K array's.
_NORMALISATION = {
    "green": ["NORM_C", "NORM_G", "NORMALIZATION-GREEN"],
    "red": ["NORM_A", "NORM_T", "NORMALIZATION-RED"],
}


class _Colour(NamedTuple):
    """The probes whose M, and those whose U, are read in a colour; and its controls."""

    meth: Array
    unmeth: Array
    controls: Array | None


def noob(adata: AnnData, *, offset: float = 15, dye_correction: bool = True) -> None:
    """Correct background and dye bias as minfi's preprocessNoob does, in place.

    Each sample is corrected on its own, from the out-of-band readings of its type I probes.
    Those survive `pfilter` and `filter_probes`, so noob may come before or after them.

    Parameters
    ----------
    adata
        Raw data from IDAT files or an RGChannelSet. Replaces the layers `meth` and `unmeth`,
        and `X` with M / (M + U).
    offset
        Added to each corrected intensity.
    dye_correction
        Whether to scale red to green by the normalisation controls.
    """
    if done := provenance.normalisations(adata):
        raise ValueError(
            f"noob needs raw intensities, but this data has been through {listing(done)}. "
            "Read the data again and run noob first."
        )
    if offset < 0:
        raise ValueError(f"offset must not be negative, but is {offset}.")
    meth, unmeth = (container.layer(adata, name, "noob") for name in ("meth", "unmeth"))
    if not ({"oob_green", "oob_red"} <= set(adata.obsm) and {"design", "channel"} <= {*adata.var}):
        raise ValueError(
            "noob needs out-of-band readings, which only IDAT files and RGChannelSets hold, and "
            "which pp.merge drops. Read those, or normalise with pp.dasen."
        )
    two = (adata.var["design"] == "II").to_numpy(bool)
    green, red = ((adata.var["channel"] == name).to_numpy(bool) for name in ("Grn", "Red"))
    colours = [
        _Colour(np.flatnonzero(m), np.flatnonzero(u), _controls(adata, name, dye_correction))
        for name, m, u in (("green", green | two, green), ("red", red, red | two))
    ]
    kernel = partial(_correct, colours, offset, adata.obs_names)
    background = adata.obsm["oob_green"], adata.obsm["oob_red"]
    meth, unmeth, betas = blocks.transform_samples(
        kernel, meth, unmeth, *background, outputs=3, label="noob"
    )

    adata.layers["meth"], adata.layers["unmeth"], adata.X = meth, unmeth, betas
    provenance.record(adata, "noob", {"offset": offset, "dye_correction": dye_correction})
    provenance.mark_normalised(adata, "noob")
    log.info("noob corrected %d samples.", adata.n_obs)


def _controls(adata: AnnData, colour: str, wanted: bool) -> Array | None:
    """Return each sample's readings of one colour's normalisation controls."""
    if not wanted:
        return None
    table = provenance.info(adata).get("controls")
    if table is not None and f"controls_{colour}" in adata.obsm:
        readings = np.asarray(adata.obsm[f"controls_{colour}"])
        readings = readings[:, table["type"].isin(_NORMALISATION[colour]).to_numpy()]
        if readings.size and not np.isnan(readings).all(axis=1).any():
            return readings
    raise ValueError(
        f"This data lacks the {colour} normalisation controls. Read it with a manifest that has "
        "a [Controls] section, or pass dye_correction=False."
    )


def _correct(
    colours: Sequence[_Colour], offset: float, names: pd.Index, rows: slice, *arrays: Array
) -> None:
    meth, unmeth, *backgrounds, new_meth, new_unmeth, betas = arrays
    new_meth[:] = new_unmeth[:] = np.nan
    for i, name in enumerate(names[rows]):
        levels = []
        for colour, background in zip(colours, backgrounds, strict=True):
            readings = np.concatenate([meth[i].take(colour.meth), unmeth[i].take(colour.unmeth)])
            if not len(readings):
                continue
            counted = tally(np.maximum(readings, 1, out=readings))
            if (counted.values % 1).any():
                raise ValueError(
                    f"noob needs raw intensities, but those of {name} are not whole numbers. "
                    "Read the data again and run noob first."
                )
            model = fit(counted, background[i])
            if model is None:
                raise ValueError(f"Sample {name} has no background to fit. Leave it out.")
            signal = model.signal(counted.values) + offset
            if colour.controls is not None:
                levels.append(np.nanmean(model.signal(colour.controls[rows][i])) + offset)
                signal *= levels[0] / levels[-1]
            corrected = look_up(counted, signal)
            new_meth[i][colour.meth] = corrected[: len(colour.meth)]
            new_unmeth[i][colour.unmeth] = corrected[len(colour.meth) :]
        beta_values(new_meth[i], new_unmeth[i], out=betas[i])
