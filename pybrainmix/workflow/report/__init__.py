"""report.html: what an analyst must know, the figures behind it, and a methods paragraph."""

from pybrainmix.workflow.report.page import groundwork, write_report

__all__ = ["groundwork", "write_report"]
