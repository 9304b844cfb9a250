"""The Manifest type, and the column conventions that all its sources share."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pybrainmix._stats import Array

COLUMNS_VERSION = 2
"""Part of the key of a parsed manifest in the cache. Raise it when the columns change."""

# EPICv2 appends the strand (Top or Bottom), the conversion (Converted or Opposite), the design
# type and a replicate number.
_SUFFIX = re.compile(r"_[TB][CO][12]\d+$", re.MULTILINE)
_OTHER_SPELLINGS = {"x": "X", "y": "Y", "m": "M", "23": "X", "24": "Y"}


@dataclass(frozen=True, eq=False)
class Manifest:
    """An array's probes and controls. Instances are shared: do not change the tables.

    Attributes
    ----------
    probes
        Indexed by probe, `rs` probes included: `chrom`, `pos` (1-based), `design` (I or II),
        `channel` (Grn or Red, for type I), `address_a`, `address_b`; and where known `gene`,
        `island`, `mapping_quality` (0 to 60) and `older_name`, for a site that EPICv2 renamed.
    controls
        `address`, `type` and `name` of each control probe.
    """

    probes: pd.DataFrame
    controls: pd.DataFrame
    array: str
    genome_build: str


def is_snp(names: pd.Index) -> Array:
    """Tell which probe names are genotyping probes."""
    return np.asarray(names, dtype="U2") == "rs"


def base_names(probes: pd.Index) -> pd.Index:
    """Probe names without their EPICv2 suffixes; replicates of one site share a base name.

    Examples
    --------
    >>> base_names(pd.Index(["cg00002033_TC11", "cg00000029", "region_12"])).tolist()
    ['cg00002033', 'cg00000029', 'region_12']
    """
    probes = probes if probes.inferred_type == "string" else probes.astype(str)
    # One pass over all the names is several times as quick as one for each.
    stripped, count = _SUFFIX.subn("", "\n\0".join(probes.tolist()))
    return pd.Index(stripped.split("\n\0"), name=probes.name) if count else probes


def relabel(values: pd.Series, labels: pd.Index) -> pd.Categorical:
    """Give a categorical's levels new labels, which may repeat or be missing."""
    codes, merged = pd.factorize(labels, sort=True)
    return pd.Categorical.from_codes(np.append(codes, -1).take(values.array.codes), merged.tolist())


def positions(chrom: pd.Series, pos: pd.Series) -> pd.DataFrame:
    """Return `chrom` as chr1, chrX … and `pos` as integers, both missing for unmapped probes."""
    chrom = chrom.astype("category")
    bare = chrom.cat.categories.astype(str).str.strip()
    bare = bare.str.replace(r"(?i)^chr|\.0$", "", regex=True)
    bare = bare.map(lambda name: _OTHER_SPELLINGS.get(name, name)).astype(str)
    names = ("chr" + bare).where(~bare.isin(["", "0", "*", "NA", "MULTI"]))
    placed, at = relabel(chrom, names), pos.astype("Int64").to_numpy(np.int64, na_value=0)
    unmapped = (placed.codes < 0) | (at < 1)
    placed[unmapped] = np.nan
    columns = {"chrom": placed, "pos": pd.arrays.IntegerArray(at.copy(), unmapped)}
    return pd.DataFrame(columns, pos.index, copy=False)


def probe_table(
    names: pd.Series, address_a: pd.Series, address_b: pd.Series, channel: pd.Series
) -> pd.DataFrame:
    """Return the columns that follow from the addresses: two make a probe type I."""
    type_two = address_b.isna().to_numpy()
    colours = np.select([channel == "Grn", channel == "Red"], [0, 1], -1)
    return pd.DataFrame(
        {
            "probe": names,
            "design": pd.Categorical.from_codes(type_two.astype(np.int8), ["I", "II"]),
            "channel": pd.Categorical.from_codes(np.where(type_two, -1, colours), ["Grn", "Red"]),
            "address_a": address_a.astype("Int32"),
            "address_b": address_b.astype("Int32"),
        }
    )


def control_table(address: pd.Series, kind: pd.Series, name: pd.Series) -> pd.DataFrame:
    """Return the controls under the Manifest's column names."""
    columns = {
        "address": address.to_numpy(np.int32),
        "type": kind.str.strip().str.upper().to_numpy(object),
        "name": name.fillna("").str.strip().to_numpy(object),
    }
    return pd.DataFrame(columns)


def indexed(table: pd.DataFrame) -> pd.DataFrame:
    """Make the `probe` column the index."""
    return table.set_index("probe").rename_axis(None)
