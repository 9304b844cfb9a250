"""sesame's SigDF, a data frame of one sample's signals, alone or in a named list."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.manifest import Manifest
from pybrainmix._core.messages import listing
from pybrainmix._core.slides import with_slide_positions
from pybrainmix._robjects.frames import to_frame
from pybrainmix._robjects.value import RValue
from pybrainmix._stats.preprocess.signals import beta_values

_PLATFORMS = {"HM27": "27K", "HM450": "450K", "EPIC": "EPIC", "EPICv2": "EPICv2"}
_COLUMNS = ("Probe_ID", "MG", "MR", "UG", "UR", "col", "mask")


def is_sigdfs(value: RValue) -> bool:
    """Tell whether the value is a SigDF, or a list of nothing else."""
    return bool(parts := _parts(value)) and all("SigDF" in part.classes for part in parts)


def _parts(value: RValue) -> list[RValue]:
    return list(value.data) if value.type == "list" and not value.classes else [value]


def from_sigdfs(value: RValue, name: str, manifest: Manifest | None) -> AnnData:
    """Convert the signals, with masked probes missing. A lone SigDF becomes the sample `name`."""
    parts = _parts(value)
    names = [name.rpartition("$")[2]] if value.classes else value.text("names")
    if len(names) != len(parts) or not all(names):
        raise ValueError("This list of SigDFs lacks the names of its samples. Set its names in R.")
    platforms = {platform for part in parts for platform in part.text("platform")}
    probes = _signals(parts[0]).index
    meth, unmeth = np.empty((2, len(parts), len(probes)), np.float32)
    for i, signals in enumerate(map(_signals, parts)):
        if len(signals) != len(probes) or not signals.index.isin(probes).all():
            raise ValueError(
                f"{names[0]} and {names[i]} hold different probes ({listing(platforms)}). Save "
                "each array's samples on their own, then combine them with pp.merge."
            )
        meth[i], unmeth[i] = signals.reindex(probes).to_numpy().T
    return container.build(
        beta_values(meth, unmeth),
        with_slide_positions(pd.DataFrame(index=names)),
        pd.DataFrame(index=probes),
        layers={"meth": meth, "unmeth": unmeth},
        manifest=manifest,
        array=_PLATFORMS.get(next(iter(platforms), ""), provenance.UNKNOWN),
    )


def _signals(sigdf: RValue) -> pd.DataFrame:
    """Type I probes are read in their own colour. Type II has M in green and U in red."""
    table = to_frame(sigdf)
    if lacking := [column for column in _COLUMNS if column not in table]:
        raise ValueError(f"A SigDF lacks the column {listing(lacking)}.")
    table = table.set_axis(pd.Index(table["Probe_ID"].astype(str).to_numpy(object)))
    table = table[~table.index.str.startswith("ctl")]
    mg, mr, ug, ur = table[["MG", "MR", "UG", "UR"]].to_numpy(np.float32, na_value=np.nan).T
    green, red = (table["col"].isin([colour]).to_numpy() for colour in "GR")
    signals = np.column_stack([np.select([green, red], [mg, mr], ug), np.where(green, ug, ur)])
    signals[table["mask"].isin([True]).to_numpy(bool)] = np.nan
    return pd.DataFrame(signals, table.index)
