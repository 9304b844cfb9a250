"""What R's packages record of the preprocessing that they have done."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pybrainmix._robjects.frames import is_frame, to_frame
from pybrainmix._robjects.value import NULL, RValue

RAW = "Raw (no normalization or bg correction)"
"""minfi's own words, which preprocessQuantile looks for."""

OURS = " (pybrainmix)"
"""Ends a list of the normalisations that were done here."""

_METHOD = re.compile(
    r"adjustedDasen|[dn]a[ns]e[nst]\b|[dn]aten|noob|funnorm|quantile|swan|bmiq|^illumina"
    r"|lumiMethy[BCN]\b|normalizeMethyLumiSet",
    re.IGNORECASE,
)
_CORRECTION = re.compile(r"normali[sz]|bgcorr|background|dye.bias", re.IGNORECASE)
_UNTOUCHED = re.compile(r"Raw \(|Matrix converted|.*bg.correct = FALSE, normalize = no")


def description(done: Sequence[str]) -> str:
    """Word our record of normalisations as minfi's `preprocessMethod`."""
    return ", ".join(done) + OURS if done else RAW


def preprocessing(value: RValue) -> list[str]:
    """Quote minfi's `preprocessMethod`, or the commands in methylumi's and lumi's `history`."""
    if is_frame(history := value.slot("history")):
        return [str(command) for command in to_frame(history).get("command", [])]
    # Our R package writes it to the metadata of a class that has no such slot.
    noted = value.slot("metadata").members().get("preprocessMethod", NULL)
    method = value.slot("preprocessMethod") or noted
    entries = method.text()
    names = method.text("names") or [""] * len(entries)
    return [
        entry
        for name, entry in zip(names, entries, strict=True)
        if entry not in {"", "NA"} and name not in {"minfi", "manifest"}
    ]


def normalisations(value: RValue, carried: Sequence[str]) -> list[str]:
    """Name the normalisations that R records: briefly where known, else in R's words.

    Ours count only if the `carried` record lacks them, as when minfi has dropped the metadata.
    """
    found, known = [], ", ".join(carried).split(", ")
    for entry in preprocessing(value):
        words = re.sub(r'".*?"', "", entry)  # a file's name says nothing about its content
        if _UNTOUCHED.match(entry):
            continue
        if entry.endswith(OURS):
            found += [name for name in entry.removesuffix(OURS).split(", ") if name not in known]
        elif method := _METHOD.search(words):
            found.append(method[0].lower())
        elif _CORRECTION.search(words) or not value.slot("history"):
            found.append(entry)
    return list(dict.fromkeys(found))
