"""From a template to one HTML file."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

import jinja2

from pybrainmix import __version__

_PACKAGE = "pybrainmix.workflow.report"


def render(template: str, path: Path, **values: object) -> None:
    """Write a page from a template in this package. All values are escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_PACKAGE, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The page's policy lets the browser run this one script, and fetch nothing.
    script = files(_PACKAGE).joinpath("tables.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template(template).render(
        version=__version__, script=script, script_hash=digest, **values
    )
    # A file name that is not UTF-8 must not cost the results.
    path.write_text(page, "utf-8", errors="replace")
