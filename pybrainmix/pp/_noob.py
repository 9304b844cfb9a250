"""noob background and dye correction."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.messages import listing, log
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.noob import Colour, correct
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix._stats.preprocess.tally import Tally, look_up

OFFSET = 15
# The types of the normalisation controls. The last are the 27K array's.
_NORMALISATION = {
    "green": ["NORM_C", "NORM_G", "NORMALIZATION-GREEN"],
    "red": ["NORM_A", "NORM_T", "NORMALIZATION-RED"],
}


def noob(adata: AnnData, *, offset: float = OFFSET, dye_correction: bool = True) -> None:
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
    background = out_of_band(adata, "noob")
    colours = by_colour(adata, np.arange(adata.n_vars), dye_correction)
    kernel = partial(_correct, colours, offset, adata.obs_names)
    meth, unmeth, betas = blocks.transform_samples(
        kernel, meth, unmeth, *background, outputs=3, label="noob"
    )

    adata.layers["meth"], adata.layers["unmeth"], adata.X = meth, unmeth, betas
    provenance.record(adata, "noob", {"offset": offset, "dye_correction": dye_correction})
    provenance.mark_normalised(adata, "noob")
    log.info("noob corrected %d samples.", adata.n_obs)


def out_of_band(adata: AnnData, method: str) -> tuple[Matrix, Matrix]:
    """Return the green and the red readings of type I probes in the colour that is not theirs."""
    if not ({"oob_green", "oob_red"} <= set(adata.obsm) and {"design", "channel"} <= {*adata.var}):
        raise ValueError(
            f"{method} needs out-of-band readings and control probes, which only IDAT files and "
            "RGChannelSets hold, and which pp.merge drops. Read those, or normalise with dasen."
        )
    return adata.obsm["oob_green"], adata.obsm["oob_red"]


def by_colour(adata: AnnData, order: Array, dye_correction: bool) -> list[Colour]:
    """Sort the signals into green and red, each with its probes in the given order."""
    two = (adata.var["design"] == "II").to_numpy(bool)[order]
    green, red = ((adata.var["channel"] == name).to_numpy(bool)[order] for name in ("Grn", "Red"))
    return [
        Colour(channel, order[m], order[u], _controls(adata, name, dye_correction))
        for channel, name, m, u in ((0, "green", green | two, green), (1, "red", red, red | two))
        if (m | u).any()
    ]


def corrected_sample(
    colours: Sequence[Colour], offset: float, row: int, name: str, *readings: Array
) -> list[Tally] | None:
    """Correct one sample's M and U by its green and red backgrounds: a tally for each colour."""
    meth, unmeth, *backgrounds = readings
    counted = [colour.read(meth, unmeth) for colour in colours]
    if any((t.values % 1).any() for t in counted):
        raise ValueError(
            f"noob needs raw intensities, but those of {name} are not whole numbers. "
            "Read the data again and run noob first."
        )
    controls = [None if colour.controls is None else colour.controls[row] for colour in colours]
    return correct(counted, [backgrounds[colour.channel] for colour in colours], controls, offset)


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
    colours: Sequence[Colour], offset: float, names: pd.Index, rows: slice, *arrays: Array
) -> None:
    *readings, meth, unmeth, betas = arrays
    meth[:] = unmeth[:] = np.nan
    for i, name in enumerate(names[rows]):
        sample = (block[i] for block in readings)
        corrected = corrected_sample(colours, offset, rows.start + i, name, *sample)
        if corrected is None:
            raise ValueError(f"Sample {name} has no background to fit. Leave it out.")
        for colour, counted in zip(colours, corrected, strict=True):
            values = look_up(counted, counted.values)
            meth[i][colour.meth] = values[: len(colour.meth)]
            unmeth[i][colour.unmeth] = values[len(colour.meth) :]
        beta_values(meth[i], unmeth[i], out=betas[i])
