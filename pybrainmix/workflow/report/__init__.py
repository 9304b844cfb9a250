"""report.html: what an analyst must know, the figures behind it, and a methods paragraph."""

from pybrainmix.workflow.report.page import write_report

__all__ = ["write_report"]
