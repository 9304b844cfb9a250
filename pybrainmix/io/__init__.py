"""Reading IDAT files, sample sheets, tables and R files."""

from pybrainmix.io._idat import read_idat
from pybrainmix.io._sheet import read_sample_sheet

__all__ = ["read_idat", "read_sample_sheet"]
