"""Naming the cohorts, and checking that they asked the same question."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd

from pybrainmix._core.messages import listing
from pybrainmix._core.provenance import UNKNOWN

T = TypeVar("T")
Cohorts = Mapping[str, T] | Sequence[T]

LABELS = ("stratum", "cell_type", "contrast")
"""The columns that tell a site's rows apart."""


def by_name(cohorts: Cohorts[T], what: str) -> dict[str, T]:
    """Return the cohorts by name. Those of a list are numbered from 1."""
    if not isinstance(cohorts, Mapping | Sequence) or isinstance(cohorts, str) or not len(cohorts):
        raise ValueError(f"Pass a list of {what}, one per cohort, or a dict of them by name.")
    pairs = cohorts.items() if isinstance(cohorts, Mapping) else enumerate(cohorts, 1)
    named = {str(name): each for name, each in pairs}
    if len(named) < len(cohorts):
        raise ValueError(f"Give each cohort a name of its own, not {listing(list(cohorts))}.")
    return named


def stated(about: Mapping[Any, Any], key: str) -> Any:
    """Return what a table's `attrs` say, or None."""
    value = about.get(key)
    return None if value == UNKNOWN else value


def shared_record(records: Mapping[str, Mapping[Any, Any]]) -> dict[str, Any]:
    """Refuse different models or scales, and return what all cohorts say alike."""
    for key, remedy in (("model", "with the same model"), ("scale", "on the same scale")):
        require_same(f"{key}s", {name: stated(each, key) for name, each in records.items()}, remedy)
    shared = {}
    for key in ("variable", "model", "scale", "by", "array"):
        values = {stated(each, key) for each in records.values()}
        values -= {None} if key in ("model", "scale") else set()
        if len(values) == 1 and None not in values:
            shared[key] = values.pop()
    return shared


def require_same(what: str, values: Mapping[str, object], remedy: str) -> None:
    """Refuse cohorts whose values differ, naming them. None agrees with anything."""
    groups = defaultdict(list)
    for name, value in values.items():
        if value is not None:
            groups[value].append(name)
    if len(groups) > 1:
        told = "; ".join(f"{value} in {listing(names)}" for value, names in groups.items())
        raise ValueError(
            f"Cohorts with different {what} cannot be pooled: {told}. Fit every cohort {remedy}."
        )


def require_same_strata(stratified: Mapping[str, bool]) -> None:
    """Refuse to pool one cohort's strata with another's whole."""
    split = [name for name, has in stratified.items() if has]
    if 0 < len(split) < len(stratified):
        whole = [name for name in stratified if name not in split]
        raise ValueError(
            f"Cohort {listing(split)} is split into strata, and {listing(whole)} is not. Pass one "
            "stratum of it, or split all cohorts by the same column."
        )


def require_overlap(key: str, labels: Mapping[str, Collection[object]]) -> None:
    """Refuse a cohort that would be pooled with no other, as when its contrast is reversed."""
    for name, own in labels.items():
        others = dict.fromkeys(x for cohort, each in labels.items() if cohort != name for x in each)
        if len(own) and others and others.keys().isdisjoint(own):
            raise ValueError(
                f"Cohort {name} has the {key} {listing(own)}, and the others have "
                f"{listing(others)}. Fit every cohort with the same labels and reference level."
            )
    if key == "contrast":
        _require_same_sense(labels)


def _require_same_sense(contrasts: Mapping[str, Collection[object]]) -> None:
    owners = {str(label): name for name, own in contrasts.items() for label in own}
    for label, name in owners.items():
        turned = " vs ".join(label.split(" vs ")[::-1])
        if turned in owners and turned not in contrasts[name] and turned != label:
            raise ValueError(
                f"Cohort {name} has the contrast {label}, and {owners[turned]} has {turned}. Fit "
                "every cohort with the same labels and reference level."
            )


def families(rows: pd.DataFrame, labels: Sequence[str]) -> dict[tuple[Any, ...], Any]:
    """Return the positions of the rows that share their labels, in order of appearance."""
    if not labels:
        return {(): pd.RangeIndex(len(rows)).to_numpy()}
    groups = rows.groupby(list(labels), sort=False, observed=True, dropna=False).indices
    ordered = sorted(groups.items(), key=lambda group: group[1][0])
    return {key if isinstance(key, tuple) else (key,): at for key, at in ordered}
