"""The manual agrees with the code."""

import re
from pathlib import Path

import pytest

import pybrainmix as pbm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs" / "reference.md").read_text("utf-8")
    spaces = [space for space in pbm.__all__ if space != "run"]
    public = [f"{space}.{name}" for space in spaces for name in getattr(pbm, space).__all__]
    assert sorted(re.findall(r"^   ([\w.]+)$", page, re.MULTILINE)) == sorted(["run", *public])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
