"""The manifests that are downloaded: Zhou lab's addresses and hg38 positions, with controls."""

from dataclasses import dataclass

import pandas as pd

from pybrainmix._core.downloads import Download, parsed_once
from pybrainmix._core.manifest.table import COLUMNS_VERSION, positions, probe_table

ZHOU = "zhou-lab/InfiniumAnnotation/e91f9e992cc60f2f52f15c564e359ac6718d4cfd"
_MEPYLOME = "brj0/mepylome-data/504988957221eabdb99717ddbad7cfcd71c65341"
_SESAME = "zwdzwd/sesameData/9c712c868cb34985d18518db682b8e32b32c6af5"


@dataclass(frozen=True)
class Published:
    """One array: how many probes and scanned addresses it has, and its three files."""

    probes: range
    scans: tuple[range, ...]
    ordering: Download
    coordinates: Download
    controls: Download


def _zhou(platform: str, ordering: str, coordinates: str) -> tuple[Download, Download]:
    return (
        Download(ZHOU, f"{platform}/{platform}.ordering.tsv.gz", ordering),
        Download(ZHOU, f"{platform}/{platform}.hg38.coord.tsv.gz", coordinates),
    )


def _controls(array: str, sha256: str) -> Download:
    return Download(_MEPYLOME, f"manifest_files_v0/manifest-{array}_control-probes.csv.gz", sha256)


ARRAYS = {
    "27K": Published(
        range(27_000, 28_000),
        (range(55_000, 56_001),),
        *_zhou(
            "HM27",
            "5efacd18ea2d68fcaea11be183c2b3ea8eee22b5253ded032cb4799ee2c5e1b3",
            "c3a722258116011af07e35e072c97676236df8d53eb73d54c89bc092c8f13f9f",
        ),
        Download(
            _SESAME,
            "data/HM27.controls.rda",
            "e41a3c3ddd4f01addc796e9ce309a40fb88314b38d685d65e60f3db93510e46f",
        ),
    ),
    "450K": Published(
        range(485_000, 487_000),
        (range(622_000, 623_001),),
        *_zhou(
            "HM450",
            "e5106a34e970f61b36fc70661239c4a1176c816f13af6a5dde61db9b2af9ae44",
            "bedd968a41a2f287e18d94c86f34d46fd640086bd3c43639bd0a878ea64f3a40",
        ),
        _controls("450k", "755de71c4b43accf2305ab7de797d0740fbbbb4bc223d89628cb6036ed566d18"),
    ),
    "EPIC": Published(
        range(865_000, 869_000),
        (range(1_032_000, 1_033_001), range(1_050_000, 1_053_001)),
        *_zhou(
            "EPIC",
            "a55f9587ec0228406bb731a56bebb54bbde7f898d53c2afcfdd50b1b3e950d01",
            "08904e7dd06f0df739951eec6b672723021f2a25d704ead436145eff650703e7",
        ),
        _controls("epic", "a201a02ed999b38f057048c2ade7895b494194d6f2cac182947487530c5d9696"),
    ),
    "EPICv2": Published(
        range(930_000, 939_000),
        (range(1_104_000, 1_106_001),),
        *_zhou(
            "EPICv2",
            "52f8c45dc9d90c59367e020489a295b4b0c4f434e20930c44fe6cc079ba2de7d",
            "6c2213eff46a14a1cb414f60b2f12ec25bfce949c2419498a919c316aa9be12e",
        ),
        _controls("epicv2", "06e493d5adeaba6a10c29caffd1646ace09ad0b441a55ce02bf995b83e615c5a"),
    ),
}


def array_of_scan(n_addresses: int) -> str | None:
    """Name the methylation array whose IDAT files hold this many addresses, if any does."""
    for name, array in ARRAYS.items():
        if any(n_addresses in scan for scan in array.scans):
            return name
    return None


def read_probes(array: Published) -> pd.DataFrame:
    """Return an array's addresses and positions, downloaded and joined once."""
    key = f"{array.ordering.sha256} {array.coordinates.sha256} {COLUMNS_VERSION}"
    return parsed_once(key, lambda: _join(array))


def _join(array: Published) -> pd.DataFrame:
    order, place = (
        pd.read_csv(file.fetch(), sep="\t", engine="pyarrow")
        for file in (array.ordering, array.coordinates)
    )
    channel = order["col"].map({"G": "Grn", "R": "Red"})
    table = positions(place["CpG_chrm"], place["CpG_beg"] + 1).join(
        probe_table(order["Probe_ID"], order["U"], order["M"], channel)
    )
    table["mapping_quality"] = place["mapQ"].fillna(0).astype("Int8")
    return table[~table["probe"].str.startswith("ctl_")].reset_index(drop=True)
