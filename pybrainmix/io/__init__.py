"""Reading IDAT files, sample sheets, tables and R files."""

from pybrainmix.io._bed import write_bed
from pybrainmix.io._idat import read_idat
from pybrainmix.io._rds import read_rds
from pybrainmix.io._sheet import read_sample_sheet
from pybrainmix.io._summary_statistics import read_summary_statistics
from pybrainmix.io._table import read_table
from pybrainmix.io._zarr import open_zarr, write_zarr

__all__ = [
    "open_zarr",
    "read_idat",
    "read_rds",
    "read_sample_sheet",
    "read_summary_statistics",
    "read_table",
    "write_bed",
    "write_zarr",
]
