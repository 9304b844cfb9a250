"""Reports in a real browser, used as a reader would use them."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pytest

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files", "--dump-dom"),
]
SUPERSCRIPTS = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", "†<, %")


def in_browser(reports, folder):
    """Open each report narrow and then wide, check what must hold of any, and return each view."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs chromium")
    frames = [
        f'<iframe src="{path.as_uri()}" width="{width}" height="900"></iframe>'
        for path in reports
        for width in (360, 1300)
    ]
    script = Path(__file__).with_name("reader.js").read_text("utf-8")
    viewer = folder / "viewer.html"
    viewer.write_text(
        f"<meta charset=utf-8>{''.join(frames)}<pre></pre><script>{script}</script>", "utf-8"
    )
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", viewer.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=240).stdout.decode()
    pages = json.loads(unescape(re.search(r"<pre>(.*?)</pre>", shown, re.S)[1]))
    for page in pages:
        _check(page)
    return pages


def _check(page):
    assert page["mode"] == "CSS1Compat"
    assert (page["foreign"], page["dead"], page["astray"], page["overflow"]) == (0, [], [], 0)
    assert all(width > 300 for width in page["images"])
    assert not re.search(r"\bnan\b|<NA>|lacks the figure", page["text"])
    assert page["tables"]
    for table in page["tables"]:
        for up, down in table["sorted"]:
            assert _numbers(up) == sorted(_numbers(up))
            assert _numbers(down) == sorted(_numbers(up), reverse=True)
        assert table["name"] in table["found"]
        assert (table["nothing"], table["all"]) == ([], table["rows"])


def _numbers(cells):
    return [
        float(cell.split(" to ")[0].replace(" × 10", "e").translate(SUPERSCRIPTS))
        for cell in cells
        if cell != "–"
    ]
