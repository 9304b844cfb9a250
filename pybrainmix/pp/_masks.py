"""The published lists of unreliable probes."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from pybrainmix._core.downloads import Download, parsed_once
from pybrainmix._robjects.files import read_objects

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


def listed(files: Sequence[Download]) -> pd.Index:
    """Return the probes that any of these lists names."""
    tables = [parsed_once(file.sha256, partial(_parse, file)) for file in files]
    return pd.Index(pd.concat(tables)["probe"].unique())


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
