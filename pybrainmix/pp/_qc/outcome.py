"""What a check returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pybrainmix._stats import Array


@dataclass(frozen=True)
class Outcome:
    """The columns that a check measured, and either its faults by row or why it did not run."""

    columns: Mapping[str, object] = field(default_factory=dict)
    faults: Mapping[int, str] = field(default_factory=dict)
    not_run: str = ""
    variance_shares: Sequence[float] = ()


def faults(failed: Array, reason: Callable[[int], str]) -> dict[int, str]:
    """Put the fault of each failed sample in words."""
    return {row: reason(row) for row in np.flatnonzero(failed).tolist()}
