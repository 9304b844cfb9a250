"""Chosen comparisons among a variable's levels, such as "AD - MCI" or "(AD + MCI)/2 - control"."""

import re

import numpy as np

from pybrainmix._core.messages import listing, option
from pybrainmix._stats import Array
from pybrainmix.tl._model.columns import Term, find_level

_MINUS = re.compile(r"[-−–]| vs ")
_MEAN = re.compile(r"\((.+)\)\s*/\s*(\d+)")


def contrast_matrix(variable: Term, written: list[str]) -> tuple[Array, list[str]]:
    """Return the comparisons as combinations of the variable's columns, and their labels."""
    if not written:
        return np.eye(len(variable.labels)), variable.labels
    if not variable.levels:
        raise ValueError(option("contrasts") + f" compares levels, and {variable.name} has none.")
    rows = {}
    for text in written:
        sides = _sides(text, variable)
        means = [np.isin(variable.levels, side) / len(side) for side in sides]
        rows[" vs ".join(map(_label, sides))] = (means[0] - means[1])[1:]
    return np.array(list(rows.values())), list(rows)


def _sides(text: str, variable: Term) -> list[list[str]]:
    """Try each dash as the minus sign, since the name of a level may hold one too."""
    splits = ((text[: dash.start()], text[dash.end() :]) for dash in _MINUS.finditer(text))
    readings = [[_members(side, variable.levels) for side in split] for split in splits]
    readings = [sides for sides in readings if all(sides) and set(sides[0]).isdisjoint(sides[1])]
    if len(readings) > 1:
        raise ValueError(f"The contrast {text!r} can be read in two ways. Write it as 'A vs B'.")
    if not readings:
        raise ValueError(
            f"The contrast {text!r} does not compare levels of {variable.name} "
            f"({listing(variable.levels)}). Write it as 'A - B', or as '(A + B)/2 - C'."
        )
    return readings[0]


def _members(side: str, levels: list[str]) -> list[str]:
    """Return the levels whose mean one side stands for, or none if it cannot be read."""
    if level := find_level(side, levels):
        return [level]
    if not (mean := _MEAN.fullmatch(side.strip())):
        return []
    found = [find_level(name, levels) for name in mean[1].split("+")]
    members = list(dict.fromkeys(filter(None, found)))
    return members if len(members) == len(found) == int(mean[2]) else []


def _label(members: list[str]) -> str:
    return members[0] if len(members) == 1 else f"({' + '.join(members)})/{len(members)}"
