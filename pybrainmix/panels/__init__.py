"""Reference panels: the mean methylation of sorted cell types at their markers."""

from pybrainmix.panels._panel import Panel
from pybrainmix.panels._published import available, load

__all__ = ["Panel", "available", "load"]
