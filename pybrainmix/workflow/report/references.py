"""The works that a methods paragraph may cite."""

from collections.abc import Sequence
from dataclasses import dataclass

_REFERENCES = {
    "Aryee et al. 2014": "Bioinformatics 30:1363–1369. doi:10.1093/bioinformatics/btu049",
    "Benjamini and Hochberg 1995": "Journal of the Royal Statistical Society B 57:289–300. "
    "doi:10.1111/j.2517-6161.1995.tb02031.x",
    "Fortin et al. 2014": "Genome Biology 15:503.",
    "Hannon et al. 2024": "BMC Biology 22:17.",
    "Houseman et al. 2012": "BMC Bioinformatics 13:86. doi:10.1186/1471-2105-13-86",
    "Montaño et al. 2013": "Genome Biology 14:R94.",
    "Nott et al. 2019": "Science 366:1134–1139. doi:10.1126/science.aay0793",
    "Pidsley et al. 2013": "BMC Genomics 14:293. doi:10.1186/1471-2164-14-293",
    "Ritchie et al. 2015": "Nucleic Acids Research 43:e47. doi:10.1093/nar/gkv007",
    "Shireby et al. 2020": "Brain 143:3763–3775. doi:10.1093/brain/awaa334",
    "Smyth 2004": "Statistical Applications in Genetics and Molecular Biology 3:3. "
    "doi:10.2202/1544-6115.1027",
    "Teschendorff et al. 2013": "Bioinformatics 29:189–196. doi:10.1093/bioinformatics/bts680",
    "Triche et al. 2013": "Nucleic Acids Research 41:e90. doi:10.1093/nar/gkt090",
    "van Iterson et al. 2017": "Genome Biology 18:19.",
    "Wang et al. 2022": "Bioinformatics. doi:10.1093/bioinformatics/btac436",
}


@dataclass(frozen=True)
class Methods:
    """A paragraph for a paper, and the works that it cites."""

    paragraph: str
    references: list[str]


def cited(sentences: Sequence[str]) -> Methods:
    """Join sentences, and list the works that they cite."""
    paragraph = " ".join(filter(None, sentences))
    works = sorted(f"{name}. {where}" for name, where in _REFERENCES.items() if name in paragraph)
    return Methods(paragraph, works)
