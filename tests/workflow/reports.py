import re
from html import unescape
from unittest import mock

import pybrainmix as pbm
from pybrainmix.workflow.analysis import Checks
from pybrainmix.workflow.inputs import Source
from pybrainmix.workflow.pipeline import execute
from pybrainmix.workflow.report import figures


def without_figures():
    """Drawing takes most of a small run's time."""
    return mock.patch.object(figures, "_png", return_value="")


class Report:
    """Run the pipeline on some data, and read its report."""

    def __init__(self, folder, adata, variable, **options):
        self.folder = folder / "out"
        if variable:
            self.results = pbm.run(adata, variable, out=self.folder, quiet=True, **options)
        else:
            self.results = execute(Source(adata), self.folder, None, Checks())
        self.html = (self.folder / "report.html").read_text("utf-8")
        self.figures = [unescape(title) for title in re.findall(r'<img alt="(.*?)"', self.html)]
        assert "lacks the figure" not in " ".join(self.results.warnings)
        assert not re.search(r"\b(nan|None|inf)\b(?! of| could)", self.text("summary", "</main>"))
        assert all(f'id="{to}"' in self.html for to in re.findall(r'href="#(.*?)"', self.html))

    def text(self, start, end):
        part = self.html.split(f'id="{start}">')[1].split(end)[0]
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", part)).split())

    def finding(self, topic):
        return self.text(f"finding-{topic}", "</div>")

    @property
    def methods(self):
        return self.text("methods", "</section>")
