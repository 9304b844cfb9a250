"""What each column of a table holds, going by its name and its first rows.

The rules, in order: one column names the probes; text, row numbers and annotation are left out;
so are the statistics of an analysis; and each other column is one quantity of one sample.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from pybrainmix._core.delimited import Rows
from pybrainmix._core.files import extension
from pybrainmix._core.messages import listing, warn
from pybrainmix._core.obs import plain_name
from pybrainmix._core.slides import ACCESSION, sentrix
from pybrainmix.io import _table_names as known
from pybrainmix.io._cells import MISSING, is_number, number

FRACTION = re.compile(r"-?0[.,]\d+([eE]-?\d+)?")
# What methylprep and the GDC put after a sample's name in the name of its file.
_FILE_ENDING = re.compile(r"(?i)_processed$|(\.methylation_array\.sesame)?\.level3betas$")
_P_VALUES = ("detection_p", "p_value")

Labels = dict[int, tuple[str, str]]


@dataclass(frozen=True)
class Columns:
    """Where `name`, `chrom`, `pos` and `build` stand, and by quantity each sample's column."""

    text: dict[str, int]
    quantities: dict[str, dict[str, int]]

    @property
    def samples(self) -> dict[str, int]:
        return self.quantities.get("values") or self.quantities["meth"]


def interpret(header: Sequence[str], over: Sequence[str], rows: Rows, path: Path) -> Columns:
    """Sort the columns of a table that has a row for each probe.

    `over` is the row above the header, which names the samples if the header names quantities.
    """
    plain = [plain_name(name) for name in header]
    cells: Rows = [[] for _ in header]
    for row in rows:
        for column, cell in zip(cells, row, strict=False):
            if cell.lower() not in MISSING:
                column.append(cell)
    is_text = [_is_text(column[:40]) for column in cells]
    annotates = [bool(known.ANNOTATION.fullmatch(name)) for name in plain]
    chrom, pos, build = (_first(plain, names) for names in (known.CHROM, known.POS, known.BUILD))
    text = {"chrom": chrom, "pos": pos} if chrom is not None and pos is not None else {}
    candidates = [i for i in range(len(header)) if is_text[i] and not annotates[i]]
    name = _name_column(plain, cells, candidates, bool(text))
    if name is None and not text:
        name = _first_column(header, cells, is_text, path)

    labels = {}
    for i, column in enumerate(cells):
        if i == name or is_text[i] or annotates[i] or plain[i] in known.PROBE_IDS[:-2]:
            continue
        label, counts = known.label(header[i]), _counts(column)
        index = known.INDEX.fullmatch(plain[i]) and (i < (name or 1) or counts or not column)
        if not (index or (counts and i < (name or 0) and label[0] == "bare")):
            labels[i] = label[0], label[1] or (over[i] if over and label[0] != "bare" else "")
    labels = _without_results(header, _confirmed(header, cells, labels), cells, path)
    found = {"name": name, **text, "build": build}
    return Columns(
        {role: i for role, i in found.items() if i is not None},
        _checked(_by_quantity(header, _settled(header, cells, labels), path), path),
    )


def _first(plain: list[str], names: Sequence[str]) -> int | None:
    return next((plain.index(name) for name in names if name in plain), None)


def _is_text(cells: list[str]) -> bool:
    """A column with any beta in it is a sample's, unless it holds lists such as 0.1;0.3."""
    lists = any(";" in cell for cell in cells)
    if lists or any(map(FRACTION.fullmatch, cells)):
        return lists
    return 2 * sum(map(is_number, cells)) < len(cells)


def _are_whole(cells: list[str]) -> bool:
    return all(cell.removeprefix("-").isdecimal() for cell in cells)


def _counts(cells: list[str]) -> bool:
    """Tell whether these are whole numbers that cannot be betas."""
    return all(map(str.isdecimal, cells)) and any(c.lstrip("0") not in ("", "1") for c in cells)


def _name_column(plain: list[str], cells: Rows, text: list[int], placed: bool) -> int | None:
    """Prefer Illumina's names, in full; then a column so called; then the first of text."""
    probes = [
        i for i in text if 2 * sum(bool(known.PROBE.fullmatch(c)) for c in cells[i]) > len(cells[i])
    ]
    if probes:
        return max(probes, key=lambda i: sum(len(c) for c in cells[i] if c[:2] != "rs"))
    if (called := _first(plain, known.PROBE_IDS)) is not None:
        return called
    return next((i for i in text if not placed or len(set(cells[i])) == len(cells[i])), None)


def _first_column(header: Sequence[str], cells: Rows, is_text: list[bool], path: Path) -> int:
    """Take the first column for names, unless it may be a sample's or only numbers the rows."""
    codes = _counts(cells[0]) and known.label(header[0])[0] == "bare"
    among_betas = any(FRACTION.fullmatch(cell) for column in cells[1:] for cell in column)
    if is_text[0] or (codes and among_betas and not known.INDEX.fullmatch(plain_name(header[0]))):
        return 0
    raise ValueError(
        f"{path} has no column of probe names, nor columns chrom and pos. Save it again with its "
        "row names or, if the probes are numbered, call their column ID_REF."
    )


def _confirmed(header: Sequence[str], cells: Rows, labels: Labels) -> Labels:
    """Take a word for part of a sample's name where the values do not bear it out."""

    def values(*quantities: str) -> list[float]:
        chosen = (cells[i] for i, (quantity, _) in labels.items() if quantity in quantities)
        return [number(cell) or 0 for column in chosen for cell in column[:40]]

    doubted = []
    if not any(value > 100 for value in values("meth", "unmeth")):  # As in "Methylated control".
        doubted += ["meth", "unmeth"]
    small = [value <= 0.05 for value in values("p")]
    named = {sample for quantity, sample in labels.values() if quantity not in ("p", *_P_VALUES)}
    owned = (s and (s in named or header[i][-1] == "p") for i, (q, s) in labels.items() if q == "p")
    if 2 * sum(small) < len(small) or not all(owned):  # As in "12_P" and "P_1".
        doubted += ["p"]
    return {
        i: ("bare", header[i]) if q in (*doubted, "bare") else ("p_value" if q == "p" else q, s)
        for i, (q, s) in labels.items()
    }


def _of_detection(labels: Labels, cells: Rows) -> set[int]:
    """Return the columns of p-values that name a sample, or all if each sample has its own."""
    named = [s for quantity, s in labels.values() if quantity not in (*_P_VALUES, "unused")]
    p_values = {i for i, (quantity, _) in labels.items() if quantity == "p_value"}
    betas = [i for i, (quantity, _) in labels.items() if quantity == "values"]
    if len(named) == len(betas) == 1 and any(cell.startswith("-") for cell in cells[betas[0]]):
        return set()  # This "beta" is a coefficient.
    samples = set(named)
    apart = not any(i + 1 in p_values for i in p_values)
    if apart and len(p_values) >= max(len(samples), named.count("")) > 0:
        return p_values
    return {i for i in p_values if labels[i][1] and labels[i][1] in samples}


def _without_results(header: Sequence[str], labels: Labels, cells: Rows, path: Path) -> Labels:
    """Leave out the statistics of an analysis, and refuse a table that holds nothing else."""
    own = _of_detection(labels, cells)
    loose = [
        i for i, (q, s) in labels.items() if i not in own and (q in ("bare", "p_value") or not s)
    ]
    names = [header[i] for i in loose]
    left_out = set(compress(labels, known.regressions([header[i] for i in labels])))
    left_out |= {i for i in loose if labels[i][0] == "p_value"}
    if not (left_out or known.shows_results(names)):
        return labels
    left_out |= {
        i for i in compress(loose, known.statistics(names)) if labels[i][0] != "detection_p"
    }
    coded = {i for i in labels if sentrix(header[i]) or ACCESSION.search(header[i])}
    for i in loose:
        # Beside statistics, a lone "beta" is a coefficient, and whole numbers count or flag.
        if labels[i][0] == "values" or (labels[i][0] == "bare" and (coded or _are_whole(cells[i]))):
            left_out.add(i)
    left_out -= {i for i in coded if labels[i][0] != "p_value"}
    kept = {i: label for i, label in labels.items() if i not in left_out}
    shown = listing([header[i] for i in sorted(left_out)], 20)
    if (
        not coded & kept.keys()
        and sum(quantity not in _P_VALUES for quantity, _ in kept.values()) < 2
    ):
        raise ValueError(
            f"{path} holds the results of an analysis ({shown}), and no samples. Read the table "
            "of betas that they came from, or read it with io.read_summary_statistics."
        )
    warn(f"{path} holds the results of an analysis. These are not taken for samples: {shown}.")
    return kept


def _settled(header: Sequence[str], cells: Rows, labels: Labels) -> Labels:
    """Choose among the columns that say the same, and give each quantity its layer's name."""
    present = {quantity for quantity, _ in labels.values()}
    with_betas = {sample for quantity, sample in labels.values() if quantity == "values"}
    renamed = dict.fromkeys(_P_VALUES, "detection_p")
    if {"noob_meth", "noob_unmeth"} <= present:  # methylprep's betas come from these.
        renamed |= {"meth": "unused", "unmeth": "unused"}
    # Beside columns that state their quantity, bare ones annotate unless they may be betas.
    stated = bool(present & {"values", "m_values", "meth", "noob_meth"})
    complete = "" in with_betas or any(name.endswith(".AVG_Beta") for name in header)
    settled = {}
    for i, (quantity, sample) in labels.items():
        if quantity == "m_values":
            quantity = "unused" if sample in with_betas else "values"
        elif quantity == "bare" and stated and (complete or _counts(cells[i]) or not cells[i]):
            quantity = "unused"
        if (quantity := renamed.get(quantity, quantity.removeprefix("noob_"))) != "unused":
            settled[i] = quantity, sample
    if any(quantity == "bare" for quantity, _ in settled.values()):  # As in "TGF_beta".
        settled |= {i: ("bare", header[i]) for i in settled if settled[i][0] == "values"}
    return {i: ("values" if q == "bare" else q, sample) for i, (q, sample) in settled.items()}


def _by_quantity(
    header: Sequence[str], labels: Labels, path: Path
) -> dict[str, list[tuple[str, int]]]:
    """Give each column to the sample that it names, or else to the sample on its left."""
    present = {quantity for quantity, _ in labels.values()}
    leading = {"values"} if "values" in present else {"meth", "unmeth"}
    samples = {sample for quantity, sample in labels.values() if quantity in leading}
    by_short = {_short(sample): sample for sample in samples}
    if len(by_short) < len(samples):
        by_short = {}
    strangers = {q for q, _ in labels.values()} - {q for q, s in labels.values() if s in samples}
    alone = samples == {""} and any(header[i] for i in labels if labels[i][0] in leading)
    found: dict[str, list[tuple[str, int]]] = defaultdict(list)
    latest = _named_after(path) if alone else ""
    for i, (quantity, sample) in labels.items():
        if quantity not in leading and sample not in samples:
            on_left = quantity in strangers or quantity == "detection_p"
            sample = by_short.get(_short(sample), "" if on_left else sample)
        if not sample and (alone or quantity not in leading):
            sample = latest
        found[quantity].append((latest := sample, i))
    return found


def _short(sample: str) -> str:
    """Reduce "SAMPLE 1" and R's "X1" to "1"."""
    return re.sub(r"^(sample|x(?=\d))", "", plain_name(sample))


def _named_after(path: Path) -> str:
    ending = re.escape(extension(path))
    return _FILE_ENDING.sub("", re.sub(rf"(?i){ending}(\.gz)?$", "", path.name)) or path.name


def _checked(found: dict[str, list[tuple[str, int]]], path: Path) -> dict[str, dict[str, int]]:
    quantities = {quantity: dict(pairs) for quantity, pairs in found.items()}
    needed = [quantities["values"]] if "values" in quantities else []
    if quantities.keys() & {"meth", "unmeth"}:
        needed += [quantities.get("meth", {}), quantities.get("unmeth", {})]
    if not needed:
        raise ValueError(
            f"{path} has no columns of betas, or of methylated and unmethylated signal."
        )
    if "" in needed[0]:
        raise ValueError(f"{path} has a column of values without a name. Name it, or remove it.")
    for pairs in found.values():
        if repeated := [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]:
            raise ValueError(
                f"{path}: these sample names stand more than once: {listing(repeated)}. "
                "Give each sample one name of its own."
            )
    if odd := [name for each in needed for name in each if not all(name in n for n in needed)]:
        raise ValueError(
            f"{path} holds signals, but lacks a methylated, unmethylated or beta column for "
            f"{listing(dict.fromkeys(odd))}. Give every sample the same columns."
        )
    return quantities
