"""The two engines that preprocess."""

from typing import Literal, get_args

from pybrainmix._core.messages import require_choice

Engine = Literal["native", "r"]


def require_engine(engine: str) -> None:
    """Refuse an unknown engine."""
    require_choice("engine", engine, get_args(Engine))
