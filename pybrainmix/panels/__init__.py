"""Reference panels: the mean methylation of sorted cell types at their markers."""

from pybrainmix.panels._benchmark import benchmark
from pybrainmix.panels._files import read
from pybrainmix.panels._panel import Panel
from pybrainmix.panels._published import available, load
from pybrainmix.panels._train import train

__all__ = ["Panel", "available", "benchmark", "load", "read", "train"]
