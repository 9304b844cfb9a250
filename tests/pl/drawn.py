"""Reading back what a figure shows."""

import numpy as np


def points(ax, color=None):
    """Return the coordinates of the markers, of all colours or of one."""
    lines = [line for line in ax.lines if line.get_linestyle() == "None"]
    return np.vstack([line.get_xydata() for line in lines if color in (None, line.get_color())])


def styled(ax, linestyle):
    return [line for line in ax.lines if line.get_linestyle() == linestyle]


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def notes(ax):
    return [text.get_text() for text in ax.texts]
