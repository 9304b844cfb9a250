"""The published lists of unreliable probes, and which of them apply to an array."""

import gzip
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.downloads import Download, parsed_once
from pybrainmix._core.manifest.published import ARRAYS, ZHOU
from pybrainmix._core.manifest.table import positions
from pybrainmix._core.probes import base_names
from pybrainmix._core.supplements import supplement
from pybrainmix._robjects.files import read_objects
from pybrainmix._stats import Array

REASONS = ("cross_hybridising", "snps")
# On 450K the published lists hold 58% to 86% of the probes at each lower quality, and 2% at 60.
MIN_MAPPING_QUALITY = 40

_MAXPROBES = "markgene/maxprobes/c2120dba972e12115280ef274ff80550cee5b264"
_FILTERING = "sirselim/illumina450k_filtering/52ff77bb9dc631305e82cbeaac2027f361a7361f"

CROSS_HYBRIDISING = (
    Download(  # Chen et al. 2013, 450K
        _MAXPROBES,
        "inst/extdata/48639-non-specific-probes-Illumina450k.csv",
        "b515ff111beb2ae3470c912c11d67ebf4b8d3066db92a07788d8eebfd6557a6c",
    ),
    Download(  # Price et al. 2013, 450K
        "wvictor14/plomics/ef244556199b9fd340a02313ef25a0b781690a6a",
        "data/mprice_CH.rda",
        "f70c1ef7c99361641bcc9356fd7de58f4ec79427930b22e921f2a46d87624150",
    ),
    Download(  # McCartney et al. 2016, EPIC: CpG probes
        _MAXPROBES,
        "inst/extdata/1-s2.0-S221359601630071X-mmc2.txt",
        "ee2bd37115493026522094e78dc47c9304b597566494f1506d00d7731e8269da",
    ),
    Download(  # McCartney et al. 2016, EPIC: non-CpG probes
        _MAXPROBES,
        "inst/extdata/1-s2.0-S221359601630071X-mmc3.txt",
        "2f7f7cdadc250f51eb9d8296bbbece32808b6ad415514d0bc6162bafadc6bb9c",
    ),
    Download(  # Pidsley et al. 2016, EPIC
        _MAXPROBES,
        "inst/extdata/13059_2016_1066_MOESM1_ESM.csv",
        "7999ff8e922bad18a7ef62adb0c3b9466eadc9db9f79bc14e42bbc0e3eebded4",
    ),
)
SNP_AFFECTED = (
    Download(  # dbSNP 147, 450K
        "hansenlab/IlluminaHumanMethylation450kanno.ilmn12.hg19/"
        "fdb02793ead13bf822909dd865662697368d469f",
        "data/SNPs.147CommonSingle.rda",
        "b8d2db1d4c6751cb72d2ca12d1fa3d109d455d88b93efbae366d981225ef86d2",
    ),
    Download(  # Pidsley et al. 2016, EPIC: variants at the CpG
        _FILTERING,
        "EPIC/13059_2016_1066_MOESM4_ESM.csv",
        "ee21d5b382af071f57894cdd1cdd2f905ebfddec8c60b6b3115224c0159ff8ba",
    ),
    Download(  # Pidsley et al. 2016, EPIC: variants at the extension base
        _FILTERING,
        "EPIC/13059_2016_1066_MOESM5_ESM.csv",
        "63a5928efcc5e09fa2cca10473ba3dbfffa66fbb5c93501be39c45ae88c923cc",
    ),
)
_EPICV2_GENERAL = Download(  # Zhou lab's general mask, as ChAMP keeps it. It gives no reasons.
    "YuanTian1991/ChAMPdata/ba416f129cb6fadfe112a96cc44913fc8db4c63a",
    "data/EPICv2_Mask.rda",
    "039959f82f5446247ec8e555de11e1a020adb46c27691cb1e5b942bd667abdbf",
)
_EPICV2_ALIGNMENTS = Download(  # Peters et al. 2024
    "MarStreicher/EpicV2IO/a309482d9713fe7b9447e1e33a7148dc2955fc89",
    "src/epicv2io/resources/peters_epicv2_manifest.parquet",
    "b122280bba986cc617ddfaf34df2a5624b0fbe1d584fb8eeef9fae53e07a548c",
)


def _bit_masks(platform: str, bits: str, index: str) -> tuple[Download, Download]:
    path = f"{platform}/{platform}.hg38.mask.cm"
    return Download(ZHOU, path, bits), Download(ZHOU, f"{path}.idx", index)


_BIT_MASKS = {
    "450K": _bit_masks(
        "HM450",
        "adebc62a6e6c1a783a5cd00bf61b441ee2b72c017d7be978fbf2ee6334d04360",
        "27dff6eb30329c3fc974226a8da3e2b8d5d66f4205abde8eebb78fb07e28b959",
    ),
    "EPIC": _bit_masks(
        "EPIC",
        "28a4d03b714fe84fb64985fd9ed4826c51f7d619e9361d249bbce80e3f0d447e",
        "bf0ba81485964e805f2c6652e5e1d336c895185c4391f500f23deba7eaa8e593",
    ),
    "EPICv2": _bit_masks(
        "EPICv2",
        "7463ce67bb26904e8ef236f1befffbac8db1c2e4ac07fc3d6d7eb2b8072782d0",
        "00b94541b3c8083d65e861ca1ccae1dc9a1093172591ea9c4dc539f3eadd290e",
    ),
}
_MASK_HEADER = 17  # bytes: a signature, the format's letter and, from the tenth, the count of rows


class Masked(NamedTuple):
    """For each reason, which probes it names; and the arrays' own masks that could be had."""

    probes: dict[str, Array]
    sources: list[str]


def masked(adata: AnnData, reasons: Sequence[str]) -> Masked:
    """Tell which probes cross-hybridise or map badly, and which lie on common variants."""
    if not reasons:
        return Masked({}, [])
    names, bases = adata.var_names, base_names(adata.var_names)
    arrays = set(provenance.info(adata)["array"].split("+"))
    if not bases.equals(names):
        arrays.add("EPICv2")
    tables: dict[str, pd.DataFrame] = {}
    for array in sorted(arrays & set(_BIT_MASKS)):
        tables |= _own_masks(array)
    older = dict(zip(REASONS, (CROSS_HYBRIDISING, SNP_AFFECTED), strict=True))
    probes = {}
    for reason in reasons:
        probes[reason] = bases.isin(listed(older[reason]))
        for table in tables.values():
            flagged = pd.Index(table["probe"][table[reason]])
            # A name with a suffix is one probe. One without stands for all its replicates.
            probes[reason] |= names.isin(flagged.append(base_names(flagged)))
    if "cross_hybridising" in probes:
        probes["cross_hybridising"] |= _badly_mapped(adata.var)
    return Masked(probes, list(tables))


def _badly_mapped(var: pd.DataFrame) -> Array:
    """Tell which probes the manifest places nowhere, or with little confidence."""
    bad = np.zeros(len(var), bool)
    if "chrom" in var:
        bad |= positions(var["chrom"], pd.Series(np.ones(len(var), int)))["chrom"].isna().to_numpy()
        if "design" in var:  # Of a probe that is not in the manifest, nothing is known.
            bad &= var["design"].notna().to_numpy()
    if "mapping_quality" in var:
        bad |= var["mapping_quality"].to_numpy(float, na_value=np.nan) < MIN_MAPPING_QUALITY
    return bad


def _own_masks(array: str) -> dict[str, pd.DataFrame]:
    """Return tables, by source, of `probe` and a flag for each reason."""
    files = ARRAYS[array].ordering, ARRAYS[array].coordinates, *_BIT_MASKS[array]
    source = f"the Zhou lab's masks for {array}"
    tables = {source: supplement(source, files, partial(_parse_bit_masks, *files))}
    if array == "EPICv2":
        if tables[source] is None:
            general = parsed_once(_EPICV2_GENERAL.sha256, _parse_general_mask)
            tables["ChAMP's general mask for EPICv2"] = general
        source = "Peters et al.'s alignments of EPICv2"
        tables[source] = supplement(source, [_EPICV2_ALIGNMENTS], _parse_alignments)
    return {source: table for source, table in tables.items() if table is not None}


def read_bit_masks(bits: Download, index: Download) -> pd.DataFrame:
    """Read YAME's bit sets as a column for each mask, in the rows of the ordering file."""
    names = [line.split()[0] for line in index.fetch().read_text().splitlines()]
    content = gzip.decompress(bits.fetch().read_bytes())
    rows = int.from_bytes(content[9:_MASK_HEADER], "little")
    packed = np.frombuffer(content, np.uint8).reshape(len(names), -1)[:, _MASK_HEADER:]
    flags = np.unpackbits(packed, axis=1, count=rows, bitorder="little").view(bool)
    return pd.DataFrame(flags.T, columns=names)


def _parse_bit_masks(
    ordering: Download, coordinates: Download, bits: Download, index: Download
) -> pd.DataFrame:
    names, quality = (
        pd.read_csv(file.fetch(), sep="\t", usecols=[column], engine="pyarrow")[column]
        for file, column in ((ordering, "Probe_ID"), (coordinates, "mapQ"))
    )
    masks = read_bit_masks(bits, index)
    placement = masks["M_mapping"] | masks["M_nonuniq"]
    # The general mask is these two, and the variants with a frequency of 5% or more.
    variants = masks[[name for name in masks if name.endswith("SNPcommon_5pt")]].any(axis=1)
    return _flagged(
        names,
        placement | ~(quality >= MIN_MAPPING_QUALITY),
        variants | (masks["M_general"] & ~placement),
    )


def _parse_general_mask() -> pd.DataFrame:
    table: pd.DataFrame = read_objects(_EPICV2_GENERAL.fetch())["Mask"]
    general = table["MASK_general"].astype(bool)
    return _flagged(table["probeID"], general, general)


def _parse_alignments() -> pd.DataFrame:
    table = pd.read_parquet(_EPICV2_ALIGNMENTS.fetch(), columns=["IlmnID", "CHR", "CH_BLAT"])
    return _flagged(table["IlmnID"], (table["CH_BLAT"] == "Y") | (table["CHR"] == "chr0"), False)


def _flagged(probes: pd.Series, *flags: pd.Series | bool) -> pd.DataFrame:
    table = pd.DataFrame({"probe": probes.astype(str), **dict(zip(REASONS, flags, strict=True))})
    return table[table[list(REASONS)].any(axis=1)].reset_index(drop=True)


def listed(files: Sequence[Download]) -> pd.Index:
    """Return the probes that any of these lists names."""

    def parse() -> pd.DataFrame:
        return pd.concat(map(_parse, files)).drop_duplicates(ignore_index=True)

    return pd.Index(parsed_once(" ".join(file.sha256 for file in files), parse)["probe"].array)


def _parse(file: Download) -> pd.DataFrame:
    if file.name.endswith(".rda"):
        (names,) = read_objects(file.fetch()).values()
        if isinstance(names, pd.DataFrame):
            # As in minfi's dropLociWithSnps, variants elsewhere under the probe do not count.
            names = names.index[names[["CpG_rs", "SBE_rs"]].notna().any(axis=1)]
    else:
        header = 0 if file.name.endswith(".csv") else None
        names = pd.read_csv(file.fetch(), header=header, usecols=[0]).iloc[:, 0]
    return pd.DataFrame({"probe": pd.Index(names).astype(str)})
