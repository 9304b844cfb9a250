"""Joining a table of samples to the data, by name and never by order. Every reader joins here."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from pybrainmix._core.messages import listing, log, warn
from pybrainmix._core.obs import as_text, plain_name
from pybrainmix._core.slides import (
    ACCESSION,
    sentrix,
    stated_slide_positions,
    with_slide_positions,
)

Names = list[str]
Pairs = list[tuple[list[int], list[int]]]
Form = Callable[[str], object]

_FILE = re.compile(r"(?i)^.*[/\\](?=[^/\\]*\d_R\d)|_(grn|red)\.idat(\.gz)?$")
_TCGA = re.compile(r"TCGA[-._]\w\w[-._]\w{4}[-._]\d\d[A-Z]", re.IGNORECASE)
# Columns that hold names for the samples.
_ALIAS = re.compile(
    r"(id|alias|title|description|sample(name|id)?|.*(barcode|accession|basename))\d*"
)


def _as_r_names_it(name: str) -> str:
    """R's make.names puts a dot for each sign, and an X before what is no letter."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")


def _accession(name: str) -> str | None:
    found = ACCESSION.search(name) or _TCGA.match(name)
    return plain_name(found[0]) if found else None


# How a sample's name and a row's may agree, the strictest first. R's spelling is applied to one
# side at a time, or NeuN+ would agree with NeuN-.
_AGREEMENTS: list[tuple[Form, Form]] = [
    (str, str),
    (str.casefold, str.casefold),
    (str, _as_r_names_it),
    (_as_r_names_it, str),
    (_accession, _accession),
    (sentrix, sentrix),
]


def match(table: pd.DataFrame, obs: pd.DataFrame) -> Pairs:
    """Return the samples and the table's rows that share a name, as a pair of lists for each name.

    The names may stand in the row names or in any column: whichever accounts for the most samples.
    Of equals, the row names and columns such as Sample_ID go first; others must agree.
    """
    best: Pairs = []
    names, found_in, rival = list(_names_of_samples(obs)), None, None
    for column, keys in _names_of_rows(table):
        pairs = max((_shared(samples, keys) for samples in names), key=len)
        if len(pairs) > len(best):
            best, found_in, rival = pairs, column, None
        elif len(pairs) == len(best) and found_in and sorted(pairs) != sorted(best):
            rival = column
        if not found_in and len(best) == min(len(obs), len(table)):
            break
    if rival:
        raise ValueError(
            f"The columns {found_in} and {rival} of the sample table both name the samples, and "
            "disagree. Call the right one Sample_ID."
        )
    return best


def _shared(samples: Names, keys: Sequence[Names]) -> Pairs:
    """Try each agreement in turn on the samples and rows that are still without a partner."""
    pairs = []
    free = {i: name for i, name in enumerate(samples) if name}
    taken: set[int] = set()
    for (of_sample, of_row), rows in product(_AGREEMENTS, keys):
        found: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for i, name in free.items():
            found[of_sample(name)][0].append(i)
        found.pop(None, None)
        for j, name in enumerate(rows if found else []):
            if name and j not in taken and (pair := found.get(of_row(name))):
                pair[1].append(j)
        for pair in found.values():
            if pair[1]:
                pairs.append(pair)
                taken.update(pair[1])
                for i in pair[0]:
                    del free[i]
    return pairs


def _names(values: pd.Series) -> Names:
    """Drop the folder and the channel that a Basename may have."""
    return [_FILE.sub("", name) if "_" in name else name for name in as_text(values).fillna("")]


def _slide_positions(table: pd.DataFrame) -> list[Names]:
    places = stated_slide_positions(table)
    return [_names(places["slide"] + "_" + places["position"])] if len(places) == 2 else []


def _names_of_samples(obs: pd.DataFrame) -> Iterator[Names]:
    yield _names(obs.index.to_series())
    for name, values in obs.items():
        if _ALIAS.fullmatch(plain_name(name)) and values.dtype.kind == "O" and values.is_unique:
            yield _names(values)
    yield from _slide_positions(obs)


def _names_of_rows(table: pd.DataFrame) -> Iterator[tuple[str | None, list[Names]]]:
    """Yield what may name the rows: first what is meant to, then each other column by its name."""
    # Row numbers are no names: to match on them would be to join by position.
    named = not isinstance(table.index, pd.RangeIndex)
    yield None, [_names(table.index.to_series())] * named + _slide_positions(table)
    columns = [(None if _ALIAS.fullmatch(plain_name(n)) else str(n), v) for n, v in table.items()]
    for name, values in sorted(columns, key=lambda column: column[0] is not None):
        yield name, [_names(values)]


def join(obs: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Return `obs` with the table's columns. Samples without a row are left out, with a warning."""
    pairs = match(table, obs)
    if not pairs:
        raise ValueError(
            f"No column of the sample table names the samples: {listing(obs.index, 3)} are not in "
            f"the row names or any column ({listing(table.columns)}). Add a column of those names."
        )
    if repeated := [obs.index[samples[0]] for samples, rows in pairs if len(rows) > 1]:
        raise ValueError(f"The sample table has more than one row for {listing(repeated)}.")
    if alike := [obs.index[i] for samples, _ in pairs if len(samples) > 1 for i in samples]:
        raise ValueError(
            f"A row of the sample table fits several samples: {listing(alike)}. "
            "Give each a row with its full name."
        )
    samples, rows = np.array(sorted(pairs))[:, :, 0].T
    if len(samples) < len(obs):
        warn_of_rowless(obs.index.delete(samples))
    if len(rows) < len(table):
        log.info("%d rows of the sample table name no sample of the data.", len(table) - len(rows))
    own = obs.iloc[samples].drop(columns=table.columns, errors="ignore")
    joined = pd.concat([table.iloc[rows].set_axis(own.index), own], axis=1)
    joined = with_slide_positions(joined)
    return joined.assign(**stated_slide_positions(joined))


def warn_of_rowless(names: Sequence[str]) -> None:
    """Name every sample that is left out."""
    warn(f"Left out, as the sample table has no row for them: {', '.join(names)}.")
