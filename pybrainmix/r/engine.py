"""The steps of `engine="r"`. Each also returns the versions of R and of the packages that ran."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.manifest import Manifest
from pybrainmix._core.messages import log
from pybrainmix._robjects import mapping
from pybrainmix._robjects.experiment import unpack
from pybrainmix._robjects.frames import to_floats, to_vector
from pybrainmix._stats import Array
from pybrainmix.r._calls import call, members, versions
from pybrainmix.r._from_r import from_r
from pybrainmix.r._session import in_r
from pybrainmix.r._to_r import matrix

Versions = dict[str, str]


@in_r
def read_idat(
    pairs: Sequence[tuple[Path, Path]], manifest: Manifest, obs: pd.DataFrame
) -> tuple[AnnData, Versions] | None:
    """Read each sample's green and red files with minfi; None if minfi is not installed."""
    if not call("is_installed", "minfi")[0]:
        return None
    green, red = ([file.resolve() for file in files] for files in zip(*pairs, strict=True))
    experiment = unpack(from_r(call("read_channels", green, red)))
    experiment.samples = obs
    return mapping.from_channels(experiment, manifest), _ran("read_idat", {"minfi", "illuminaio"})


@in_r
def pfilter(
    detection: Matrix,
    beads: Matrix | None,
    *,
    pnthresh: float,
    perc: float,
    pthresh: float,
    per_count: float,
) -> tuple[Array, Array, Versions]:
    """Return which samples and which probes stay."""
    # In single precision 0.05 is a little more than 0.05, and must not fail for that.
    threshold = float(detection.dtype.type(pnthresh))
    counts = None if beads is None else matrix(beads)
    kept = members(
        call("pfilter_choices", matrix(detection), counts, threshold, perc, pthresh, per_count)
    )
    samples, probes = (to_vector(from_r(kept[name])) for name in ("samples", "probes"))
    return samples, probes, _ran("pfilter", set(kept["packages"]))


@in_r
def dasen(
    meth: Matrix, unmeth: Matrix, type_one: Array, groups: Array
) -> tuple[Array, Array, Versions]:
    """Return both intensities, normalised within each group of samples."""
    raw = {"meth": meth, "unmeth": unmeth}
    normalised = {name: np.empty(meth.shape, np.float32) for name in raw}
    packages: set[str] = set()
    for group in np.unique(groups):
        rows = groups == group
        done = members(
            call("dasen_intensities", *(matrix(x[rows]) for x in raw.values()), type_one)
        )
        for name, result in normalised.items():
            result[rows] = to_floats(from_r(done[name]))
        packages.update(done["packages"])
    return normalised["meth"], normalised["unmeth"], _ran("dasen", packages)


def _ran(step: str, packages: set[str]) -> Versions:
    found = versions(*sorted(packages))
    log.info("%s ran on %s.", step, ", ".join(" ".join(pair) for pair in found.items()))
    return found
