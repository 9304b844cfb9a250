"""The words by which a table's columns are known."""

import re
from collections import Counter
from itertools import compress

from pybrainmix._core.obs import plain_name

PROBE = re.compile(r"(cg\d+|rs\d+|ch\.\w+\.\w+|nv-[\w-]+)(_\w+)?", re.IGNORECASE)

# The next are plain names, as `plain_name` gives them, the preferred first.
PROBE_IDS = (
    *("idref", "ilmnid", "targetid", "probeid", "compositeelementref", "probe", "cpg", "cpgid"),
    *("id", "name"),
)
CHROM = ("chrom", "chr", "chromosome", "seqnames")
POS = ("pos", "position", "mapinfo", "genomiccoordinate")
BUILD = ("genomebuild", "build")
INDEX = re.compile(r"|index|unnamed\d*|x|row(names?|number)?|no")
# Those of Illumina's manifests, minfi's and ChAMP's annotation, TCGA and the GDC.
ANNOTATION = re.compile(
    "|".join([*CHROM, *POS, *BUILD])
    + r"|start|end|width|strand|(chr|start|end|strand|pos)hg\d\d|(chromosome|coordinate)36|"
    r"address[ab](id)?|probeid[ab]|(probe|cpg|sbe)rs|[a-z]*maf|(afr|amr|[es]as|eur)af|"
    r"genes?(name|symbol|type|id)?|symbol|"
    r"(ucsc|relationto|gencode|regulatory|probesnps|snp(id|dist|minor)|phantom|allele[ab]).*|"
    r"islands?(name)?|hmmisland|enhancer|dmr|dhs|(random|methyl\d+)loci|mfgchangeflagged|"
    r"(dnasehypersensitivity|openchromatin|tfbs)(name|evidencecount)|(infiniumdesign|probe)?type|"
    r"color(channel)?|nextbase|transcriptid|(position|distance)totss|cgi(coordinate)?|"
    r"feature(type)?|notes?|comments?|remarks?"
)

_GAP = r"[\s._:-]"
_SIGNAL = rf"({_GAP}*+signals?)?({_GAP}*+intensit(y|ies))?( \([mu]\))?"
_QUANTITIES = {
    "detection_p": rf"det(ect(ion|ed)?)?{_GAP}*+p({_GAP}*+val(ue)?s?)?|detection|"
    rf"poobah({_GAP}*+p({_GAP}*+val(ue)?s?)?)?",
    "p_value": rf"p{_GAP}*+val(ue)?s?",
    "noob_unmeth": rf"noob{_GAP}unmeth",
    "noob_meth": rf"noob{_GAP}meth",
    "unmeth": rf"un{_GAP}?meth(ylated)?{_SIGNAL}|signal{_GAP}*+a",
    "meth": rf"meth(ylated)?{_SIGNAL}|signal{_GAP}*+b",
    "beads_a": rf"(avg{_GAP})?nbeads{_GAP}a",
    "beads_b": rf"(avg{_GAP})?nbeads{_GAP}b",
    "m_values": rf"m{_GAP}*+val(ue)?s?",
    "values": rf"(ave?g?{_GAP}*+)?beta({_GAP}*+values?)?",
    "unused": rf"intensity|bead{_GAP}stderr{_GAP}[ab]|narrays|signal{_GAP}(red|grn)|"
    rf"quality{_GAP}mask",
}
_LETTERS = {"u": "unmeth", "m": "meth", "p": "p"}
_ALONE = {"value": "values", "cmvalue": "unused"}
_ANY = "(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _QUANTITIES.items()) + "{})"
_OR_LETTER = _ANY.format("|(?P<letter>[ump])")
# The quantity stands alone (perhaps numbered, by R or pandas), after the sample, before it, or
# hard after a name that ends in a digit or is followed by a capital.
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"{_OR_LETTER}(?:\.\d+)?(?P<sample>)",
        rf"(?P<sample>.+?)(?<!{_GAP}){_GAP}++{_OR_LETTER}",
        rf"{_OR_LETTER}{_GAP}++(?P<sample>.+)",
        rf"(?P<sample>.+?)(?:(?<=\d)|(?-i:(?=[A-Z][a-z]))){_ANY.format('')}",
    )
]
_LONGEST_NAME = 300

# These words show, anywhere in a column's name, that a table holds the results of an analysis.
_RESULT = (
    r"estimates?|coef(ficient)?s?|effects?(size)?|slope|intercept|log2? ?(fc|fold ?change)|"
    r"std ?err(or)?|fdr|q ?val(ue)?s?|p ?adj(ust(ed)?)?|adj(usted)? ?p ?(val(ue)?)?|bonf(erroni)?|"
    r"holm|fwer|[tzf]?stat(istic)?s?|[tz] ?(score|value)|diff ?score|delta ?beta|"
    r"(abs ?)?mean ?diff|ave ?expr|pr (t|z|f|chisq)"
)
# These show it if they are the whole name, and the next stand beside them.
_SUMMARY = r"mean|median|average|sd|std|stdev|variance"
_BESIDE = (
    r"se|sem|p ?val(ue)?s?|avg|var|min|max|range|iqr|ci|lower|upper|conf|diff(erence)?|delta|df|"
    r"rank|cor(relation)?|rho|chisq|tau ?2|r ?(2|squared)|bacon|het"
)
_HAS_RESULT = re.compile(rf"\b(?:{_RESULT})\b|^(?:{_SUMMARY})$")
_HAS_STATISTIC = re.compile(rf"\b(?:{_RESULT}|{_SUMMARY}|{_BESIDE})\b| p$")
_REGRESSION = re.compile(r"\b(beta|se|p( ?val(ue)?)?)\b")
_STATISTIC_LETTERS = set("bfknpqrtz")


def label(name: str) -> tuple[str, str]:
    """Split a column's name into its quantity ("bare" if it states none) and its sample.

    Examples
    --------
    >>> [label(name) for name in ("S1.Signal_A", "Detection Pval.2", "S1")]
    [('unmeth', 'S1'), ('detection_p', ''), ('bare', 'S1')]
    """
    if alone := _ALONE.get(plain_name(name)):
        return alone, ""
    if _HAS_RESULT.fullmatch(_words(name)):  # As in "delta beta" and "adj.P.Val".
        return "bare", name
    for form in _FORMS if len(name) <= _LONGEST_NAME else []:
        if match := form.fullmatch(name):
            quantity = next((q for q in _QUANTITIES if match[q]), None)
            return quantity or _LETTERS[match["letter"].lower()], match["sample"]
    return "bare", name


def _words(name: str) -> str:
    """Split a name at its signs, and where a capital follows a small letter."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def shows_results(names: list[str]) -> bool:
    """Tell whether columns of these names, none of them a sample's p-values, hold statistics."""
    lone_p = any(name in ("p", "P", "se") for name in compress(names, statistics(names)))
    return lone_p or any(_HAS_RESULT.search(_words(name)) for name in names)


def regressions(names: list[str]) -> list[bool]:
    """Tell which columns come in sets such as Beta_AD, SE_AD and P_AD."""
    parts = [_REGRESSION.subn("", _words(name), count=1) for name in names]
    terms = [rest.strip() if found else None for rest, found in parts]
    counts = Counter(terms)
    with_se = {t for t, name in zip(terms, names, strict=True) if "se" in _words(name).split()}
    return [term in with_se and counts[term] > 1 for term in terms]


def statistics(names: list[str]) -> list[bool]:
    """Tell which columns of a table of results are statistics. Samples may be lettered, too."""
    words = [_words(name) for name in names]
    lettered = any(len(w) == 1 and w.isalpha() and w not in _STATISTIC_LETTERS for w in words)
    return [
        bool(_HAS_STATISTIC.search(w)) or (w in _STATISTIC_LETTERS and not lettered) for w in words
    ]
