"""Small figures as inline SVG. Dozens of them cost less than one figure from matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pybrainmix.pl._colors import GREY

WIDTH = 320
LEFT, RIGHT = 44, 310
LINE = 14
_LETTER = 6.2
_TICKS = MaxNLocator(4, steps=[1, 2, 5, 10])

Limits = tuple[float, float]


class Stroke(NamedTuple):
    """An SVG path. Points are strokes of no length, with round ends."""

    path: str
    color: str
    width: float = 1
    opacity: float = 1
    kind: str = ""
    """A class of the style sheet: "dotted" or "shade"."""


class Label(NamedTuple):
    """Text, which the template escapes."""

    text: str
    x: float
    y: float
    anchor: str = "middle"


@dataclass
class Sketch:
    """A figure that grows downwards, as legends and panels are added."""

    anchor: str
    title: str
    caption: str
    height: float = 0
    strokes: list[Stroke] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def legend(self, names: Sequence[str], colors: Sequence[str]) -> None:
        """Add a dot and a name for each group, on as many lines as they take."""
        x: float = WIDTH
        for name, color in zip(names, colors, strict=True):
            name = shortened(name, 36)
            if x + (room := 22 + _LETTER * len(name)) > WIDTH:
                x, self.height = 8, self.height + LINE
            self.strokes.append(Stroke(f"M{x:.0f} {self.height - 7:.0f}h0", color, 7))
            self.labels.append(Label(name, x + 7, self.height - 3, "start"))
            x += room

    def panel(self, height: float, xlim: Limits, ylim: Limits, left: float = LEFT) -> "Panel":
        """Add room to draw in."""
        self.height += height
        return Panel(self, (left, RIGHT), (self.height, self.height - height), xlim, ylim)

    def line_of_text(self, text: str, x: float, anchor: str = "middle") -> None:
        """Add a line of text."""
        self.height += LINE + 2
        self.labels.append(Label(shortened(text, 46), x, self.height - 5, anchor))


@dataclass(frozen=True)
class Panel:
    """A part of a sketch, with the data's limits and the places where they fall."""

    sketch: Sketch
    across: Limits
    up: Limits
    xlim: Limits
    ylim: Limits

    def x(self, values: ArrayLike) -> Any:
        """Return where values fall, from the left."""
        return _scaled(values, self.xlim, self.across)

    def y(self, values: ArrayLike) -> Any:
        """Return where values fall, from the top."""
        return _scaled(values, self.ylim, self.up)

    def dots(self, x: ArrayLike, y: ArrayLike, color: str, size: float, opacity: float = 1) -> None:
        """Draw points. Missing ones are left out."""
        path = "".join(f"M{point}h0" for point in self._points(x, y))
        self.sketch.strokes.append(Stroke(path, color, size, opacity))

    def line(self, x: ArrayLike, y: ArrayLike, color: str, *style: Any) -> None:
        """Join points, with a width, an opacity and a kind."""
        if len(points := self._points(x, y)) > 1:
            self.sketch.strokes.append(Stroke("M" + "L".join(points), color, *style))

    def shade(self, left: float, right: float) -> None:
        """Tint a stretch of the x axis."""
        low, high = self.x([left, right]) + np.array([-4, 4])
        path = f"M{(low + high) / 2:.0f} {self.up[0]:.0f}V{self.up[1]:.0f}"
        self.sketch.strokes.append(Stroke(path, GREY, round(high - low), 0.13, "shade"))

    def y_axis(self) -> None:
        """Draw the left and lower edges, and number the left one."""
        (left, right), (bottom, top) = self.across, self.up
        path = f"M{left} {top:.0f}V{bottom:.0f}H{right}"
        for tick in _ticks(self.ylim):
            path += f"M{left} {self.y(tick):.0f}h-3"
            self.sketch.labels.append(Label(_number(tick), left - 6, self.y(tick) + 4, "end"))
        self.sketch.strokes.append(Stroke(path, GREY))

    def x_axis(self, title: str, named: dict[float, str] | None = None) -> None:
        """Add numbers or names below all that is drawn so far, and a title below those."""
        sketch = self.sketch
        if named is None:
            ticks = _ticks(self.xlim)
            crowded = _LETTER * sum(len(_number(tick)) + 2 for tick in ticks) > RIGHT - LEFT
            named = {tick: _number(tick) for tick in ticks[:: 1 + crowded]}
        path = f"M{self.across[0]} {sketch.height:.0f}H{RIGHT}"
        for tick, name in named.items():
            path += f"M{self.x(tick):.0f} {sketch.height:.0f}v3"
            x = min(self.x(tick), WIDTH - _LETTER * len(name) / 2)
            sketch.labels.append(Label(name, x, sketch.height + LINE))
        sketch.strokes.append(Stroke(path, GREY))
        sketch.height += LINE + 3
        sketch.line_of_text(title, sum(self.across) / 2)

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        places = np.column_stack(np.broadcast_arrays(self.x(x), self.y(y)))
        return [f"{a:.1f} {b:.1f}" for a, b in places[np.isfinite(places).all(axis=1)].tolist()]


def span(values: ArrayLike, least: float) -> Limits:
    """Return limits that hold the known values with a margin, and lie at least so far apart."""
    known = np.ma.masked_invalid(values).compressed()
    low, high = (float(known.min()), float(known.max())) if len(known) else (0, 1)
    margin = max(0.06 * (high - low), (least - high + low) / 2)
    return low - margin, high + margin


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a long name."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def _scaled(values: ArrayLike, limits: Limits, ends: Limits) -> Any:
    share = (np.asarray(values, float) - limits[0]) / (limits[1] - limits[0])
    return ends[0] + share * (ends[1] - ends[0])


def _ticks(limits: Limits) -> list[float]:
    low, high = limits
    return [tick for tick in _TICKS.tick_values(low, high) if low <= tick <= high]


def _number(tick: float) -> str:
    return f"{round(tick, 12) + 0.0:,.10g}".replace("-", "−")
