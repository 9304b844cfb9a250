"""The limit that h5ad files and zarr stores share: what they claim must be on the disk."""

from pathlib import Path

from pybrainmix._core.messages import Damaged

# Betas compress less than twofold. Layers of zeros compress far more, but never stand alone.
_MOST_COMPRESSION = 100
_ALWAYS_ALLOWED = 2**28
MOST_ELEMENTS = 20_000
"""Of arrays and groups, each column of a table being one or a few."""
TEXT_BYTES = 64
"""What a string of unstated length counts as."""


def require_plausible(path: Path, claimed: int, stored: int) -> None:
    """Refuse arrays of `claimed` bytes in all that are said to come from `stored` bytes."""
    if claimed > _ALWAYS_ALLOWED + _MOST_COMPRESSION * stored:
        raise Damaged(
            f"{path} claims {claimed / 1e6:,.0f} MB of data but holds {stored / 1e6:,.2f} MB, "
            f"which is past the limit of {_MOST_COMPRESSION} times. It is damaged, or was never "
            "filled. If it is sound, save it without compression."
        )


def require_few(path: Path, elements: int) -> None:
    """Refuse more arrays and groups than any cohort has."""
    if elements > MOST_ELEMENTS:
        raise Damaged(f"{path} is past the limit of {MOST_ELEMENTS:,} arrays and groups.")
