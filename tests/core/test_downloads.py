import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

from pybrainmix._core import downloads

FILE = downloads.Download("owner/name/abc", "data/x.txt", hashlib.sha256(b"right").hexdigest())


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The path at which a server on loopback looks for FILE."""
    path = tmp_path / "site" / FILE.repository / FILE.path
    path.parent.mkdir(parents=True)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(downloads, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PYBRAINMIX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("PYBRAINMIX_DATA", str(tmp_path))
        yield path
        server.shutdown()


def test_downloads_once(served):
    served.write_bytes(b"right")
    assert FILE.fetch().read_bytes() == b"right"
    served.unlink()
    assert FILE.fetch().read_bytes() == b"right"


@pytest.mark.parametrize("content", [None, b"wrong"])
def test_failure_gives_the_url_and_the_remedy(served, content):
    if content:
        served.write_bytes(content)
    with pytest.raises(OSError, match=f"{FILE.url}.*PYBRAINMIX_DATA"):
        FILE.fetch()


def test_local_folder_comes_first_and_is_verified(served, tmp_path):
    (tmp_path / "x.txt").write_bytes(b"right")
    assert FILE.fetch() == tmp_path / "x.txt"
    (tmp_path / "x.txt").write_bytes(b"wrong")
    with pytest.raises(OSError, match="wrong SHA-256"):
        FILE.fetch()


def test_parses_once():
    first = downloads.parsed_once("key", lambda: pd.DataFrame({"a": [1]}))
    pd.testing.assert_frame_equal(downloads.parsed_once("key", pytest.fail), first)
