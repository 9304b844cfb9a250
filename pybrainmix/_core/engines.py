"""The two engines that preprocess."""

from typing import Literal, get_args

from pybrainmix._core.messages import option, require_choice

Engine = Literal["native", "r"]


def require_engine(engine: str, *, on_disk: bool = False) -> None:
    """Refuse an unknown engine, and the R engine for data that stays on disk."""
    require_choice("engine", engine, get_args(Engine))
    if engine == "r" and on_disk:
        raise ValueError(
            "The R engine works in memory. For data on disk, use "
            + option("engine", "native")
            + "."
        )
