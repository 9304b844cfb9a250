"""What each column of a table holds, going by its name and its first rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pybrainmix._core.messages import listing, warn
from pybrainmix._core.obs import plain_name
from pybrainmix._core.slides import sentrix
from pybrainmix.io._cells import MISSING, is_number, number
from pybrainmix.io._text import Rows

PROBE = re.compile(r"(cg\d+|rs\d+|ch\.\w+\.\w+|nv-[\w-]+)(_\w+)?", re.IGNORECASE)
FRACTION = re.compile(r"-?0[.,]\d+([eE]-?\d+)?")

_GAP = r"[\s._:-]"
_QUANTITIES = {
    "detection_p": rf"(det(ection)?{_GAP}*)?p{_GAP}*val(ue)?s?|detection({_GAP}*p)?|det{_GAP}*p",
    "unmeth": rf"un{_GAP}?meth(ylated)?({_GAP}*(signal|intensity))?|signal{_GAP}*a|u",
    "meth": rf"meth(ylated)?({_GAP}*(signal|intensity))?|signal{_GAP}*b|m",
    "beads_a": rf"(avg{_GAP})?nbeads{_GAP}a",
    "beads_b": rf"(avg{_GAP})?nbeads{_GAP}b",
    "values": rf"(avg{_GAP}*)?beta({_GAP}*values?)?",
    "m_values": rf"m{_GAP}*val(ue)?s?",
    "unused": rf"intensity|bead{_GAP}stderr{_GAP}[ab]|narrays|signal{_GAP}(red|grn)",
}
# The quantity stands alone (perhaps numbered, by R or pandas), after the sample, or before it.
_FORMS = [
    (quantity, re.compile(form.format(words, _GAP), re.IGNORECASE))
    for form in (
        "(?:{0})(?:\\.\\d+)?(?P<sample>)",
        "(?P<sample>.+?){1}+(?:{0})",
        "(?:{0}){1}+(?P<sample>.+)",
    )
    for quantity, words in _QUANTITIES.items()
]
_NAMES = ("idref", "ilmnid", "targetid", "probeid", "probe", "cpg", "cpgid", "id", "name")
_CHROM, _POS = ("chrom", "chr", "chromosome", "seqnames"), ("pos", "position", "mapinfo")
_INDEX = re.compile(r"|index|unnamed\d*|x|row(names?|number)?|no")
_ANNOTATION = re.compile(
    r"start|end|width|strand|genomebuild|address[ab]id|probeid[ab]|genes?(name|symbol)?|symbol|"
    r"(ucsc|relationto|gencode|regulatory|probesnps|snp(id|dist|minor)|phantom).*|islands?(name)?|enhancer|dmr|dhs|"
    r"colorchannel|nextbase|notes?|comments?"
)
# Columns that show a table to hold an analysis's results, and those that may stand beside them.
_RESULTS = re.compile(r"q(val(ue)?)s?|fdr|adjpval(ue)?|padj|logfc|intercept|deltabeta")
_STATISTICS = re.compile(r"[tfb]|p(val(ue)?)?|aveexpr|(abs)?meandiff")


@dataclass(frozen=True)
class Columns:
    """Where the probes' names and positions stand, and by quantity each sample's column."""

    name: int | None
    chrom: int | None
    pos: int | None
    quantities: dict[str, dict[str, int]]

    @property
    def samples(self) -> list[str]:
        return list(self.quantities.get("values") or self.quantities["meth"])


def interpret(header: Sequence[str], rows: Rows, path: Path) -> Columns:
    """Sort the columns of a table that has a row for each probe."""
    plain = [plain_name(name) for name in header]
    cells = [
        [row[i] for row in rows if i < len(row) and row[i].lower() not in MISSING]
        for i in range(len(header))
    ]
    text = {i for i, found in enumerate(cells) if _is_text(found[:40])}
    chrom, pos = (next((plain.index(n) for n in ns if n in plain), None) for ns in (_CHROM, _POS))
    placed = chrom is not None and pos is not None
    known = {i for i, name in enumerate(plain) if _ANNOTATION.fullmatch(name)} | {chrom, pos}
    name = _name_column(plain, cells, [i for i in sorted(text) if i not in known], placed)

    numeric = []
    for i in range(len(header)):
        counts = _counts(cells[i])
        index = _INDEX.fullmatch(plain[i]) and (i < (name or 1) or counts or not cells[i])
        before = counts and i < (name or 0) and _label(header[i])[0] == "bare"
        if not (i == name or i in text or i in known or index or before or plain[i] in _NAMES[:-2]):
            numeric.append(i)
    if any(_RESULTS.fullmatch(plain[i]) for i in numeric):
        numeric = _without_results(header, plain, numeric, path)
    quantities = _quantities(header, cells, numeric, path)
    return Columns(name, *((chrom, pos) if placed else (None, None)), quantities)


def _is_text(cells: list[str]) -> bool:
    """A column with any beta in it is a sample's, unless it holds lists such as 0.1;0.3."""
    if any(map(FRACTION.fullmatch, cells)):
        return any(";" in cell for cell in cells)
    return 2 * sum(map(is_number, cells)) < len(cells)


def _counts(cells: list[str]) -> bool:
    """Tell whether these are whole numbers that cannot be betas."""
    return all(map(str.isdecimal, cells)) and max(map(int, cells), default=0) > 1


def _name_column(plain: list[str], cells: Rows, text: list[int], placed: bool) -> int | None:
    """Prefer Illumina's names, in full; then a column so called; then the first of text."""
    probes = [
        i for i in text if 2 * sum(bool(PROBE.fullmatch(c)) for c in cells[i]) > len(cells[i])
    ]
    if probes:
        return max(probes, key=lambda i: sum(len(c) for c in cells[i] if c[:2] != "rs"))
    called = [plain.index(name) for name in _NAMES if name in plain]
    distinct = [i for i in text if not placed or len(set(cells[i])) == len(cells[i])]
    return next(iter(called + distinct), None if placed else 0)


def _without_results(
    header: Sequence[str], plain: list[str], numeric: list[int], path: Path
) -> list[int]:
    samples = [i for i in numeric if sentrix(header[i]) or plain[i].startswith("gsm")] or [
        i for i in numeric if not (_RESULTS.fullmatch(plain[i]) or _STATISTICS.fullmatch(plain[i]))
    ]
    others = listing([header[i] for i in numeric if i not in samples], 20)
    warn(f"{path} holds the results of an analysis. These are not taken for samples: {others}.")
    return samples


def _label(name: str) -> tuple[str, str]:
    """Split a column's name into its quantity ("bare" if it states none) and its sample."""
    for quantity, form in _FORMS:
        if match := form.fullmatch(name):
            return quantity, match["sample"]
    return "bare", name


def _quantities(
    header: Sequence[str], cells: Rows, numeric: list[int], path: Path
) -> dict[str, dict[str, int]]:
    labels = {i: _label(header[i]) for i in numeric}
    signals = [i for i in numeric if labels[i][0] in ("meth", "unmeth")]
    if not any((number(cell) or 0) > 100 for i in signals for cell in cells[i]):
        labels |= {i: ("bare", header[i]) for i in signals}  # Such as "Methylated control".
    with_betas = {sample for quantity, sample in labels.values() if quantity == "values"}
    for i, (quantity, sample) in labels.items():
        if quantity == "m_values":
            labels[i] = "unused" if sample in with_betas else "values", sample
    if any(quantity in ("values", "meth") for quantity, _ in labels.values()):
        # Beside columns that state their quantity, bare ones annotate unless they may be betas.
        studio = any(name.endswith(".AVG_Beta") for name in header)
        bare = [i for i in numeric if labels[i][0] == "bare"]
        labels |= {i: ("unused", "") for i in bare if studio or _counts(cells[i]) or not cells[i]}
    if any(quantity == "bare" for quantity, _ in labels.values()):
        labels |= {i: ("bare", header[i]) for i in numeric if labels[i][0] == "values"}

    stated = {sample for quantity, sample in labels.values() if quantity != "detection_p"}
    found: dict[str, list[tuple[str, int]]] = defaultdict(list)
    latest = ""
    for i, (quantity, sample) in labels.items():
        if quantity == "unused":
            continue
        if quantity != "bare" and (not sample or sample not in stated):
            # It belongs to the sample on its left.
            sample = latest or header[i]
        found["values" if quantity == "bare" else quantity].append((latest := sample, i))
    return _checked(found, path)


def _checked(found: dict[str, list[tuple[str, int]]], path: Path) -> dict[str, dict[str, int]]:
    for pairs in found.values():
        if repeated := [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]:
            raise ValueError(
                f"{path}: these sample names stand more than once: {listing(repeated)}. "
                "Give each sample one name of its own."
            )
    quantities = {quantity: dict(pairs) for quantity, pairs in found.items()}
    needed = [quantities["values"]] if "values" in quantities else []
    if quantities.keys() & {"meth", "unmeth"}:
        needed += [quantities.get("meth", {}), quantities.get("unmeth", {})]
    if not needed:
        raise ValueError(
            f"{path} has no columns of betas, or of methylated and unmethylated signal."
        )
    if odd := [name for each in needed for name in each if not all(name in n for n in needed)]:
        raise ValueError(
            f"{path} holds signals, but lacks a methylated, unmethylated or beta column for "
            f"{listing(dict.fromkeys(odd))}. Give every sample the same columns."
        )
    if "" in needed[0]:
        raise ValueError(f"{path} has a column of values without a name. Name it, or remove it.")
    return quantities
