"""A small forest plot for each of the top pooled sites and regions."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pybrainmix.pl._colors import GREY, cell_type_colors
from pybrainmix.tl._meta.shown import own_rows
from pybrainmix.workflow.report.sketch import LINE, Label, Sketch, shortened, span
from pybrainmix.workflow.report.tables import about_hits

_NAMES_END, _LETTERS = 112, 15


def of_hits(top: pd.DataFrame | None, kind: str) -> list[Sketch]:
    """Draw each cohort's effect and the pooled one, with their 95% intervals."""
    if top is None or top.empty or (rows := own_rows(top.reset_index(drop=True))) is None:
        return []
    df = rows.reindex(columns=["df"])["df"].to_numpy(float, na_value=np.inf)
    rows = rows.assign(margin=stdtrit(df, 0.975) * rows["se"].to_numpy(float))
    colors = cell_type_colors(top["cell_type"].cat.categories)
    sketches = [Sketch(*about) for about in about_hits(top, kind)]
    for i, own in rows.groupby(level=0):
        _draw(sketches[i], own, colors[str(top["cell_type"].iloc[i])])
    return sketches


def _draw(sketch: Sketch, rows: pd.DataFrame, color: str) -> None:
    estimate, margin = rows["estimate"].to_numpy(float), rows["margin"].to_numpy(float)
    n, xlim = len(rows), span([0, *(estimate - margin), *(estimate + margin)], 1e-9)
    panel = sketch.panel((LINE + 6) * n, xlim, (n - 0.5, -0.5), _NAMES_END + 6)
    panel.line(0, panel.ylim, GREY)
    weights = rows["weight"].to_numpy(float, na_value=np.nan)
    for i, name in enumerate(rows["cohort"]):
        is_pooled = i == n - 1
        panel.line(estimate[i] + margin[i] * np.array([-1, 1]), i, color, 4 if is_pooled else 1.3)
        panel.dots(
            [estimate[i]], i, color, 11 if is_pooled else round(np.fmax(weights[i] ** 0.5, 4))
        )
        sketch.labels.append(Label(shortened(name, _LETTERS), _NAMES_END, panel.y(i) + 4, "end"))
    panel.x_axis("Effect")
