import hashlib
import os
import stat
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from pybrainmix._core import downloads

FILE = downloads.Download("owner/name/abc", "data/x.txt", hashlib.sha256(b"right").hexdigest())


@pytest.fixture
def failures():
    """What the server does with its next requests: a status, or None to hang up."""
    return []


@pytest.fixture
def served(tmp_path, monkeypatch, failures):
    """The path at which a server on loopback looks for FILE."""
    path = tmp_path / "site" / FILE.repository / FILE.path
    path.parent.mkdir(parents=True)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not failures:
                super().do_GET()
            elif status := failures.pop(0):
                self.send_error(status)

    monkeypatch.setattr(downloads, "_PAUSES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(Handler, directory=tmp_path / "site")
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


def test_passing_failures_are_retried(served, failures):
    served.write_bytes(b"right")
    failures += [503, None, 429]
    assert FILE.fetch().read_bytes() == b"right"


@pytest.mark.parametrize(("status", "attempts"), [(404, 1), (403, 1), (502, 4)])
def test_a_lasting_failure_gives_its_status(served, failures, status, attempts):
    failures += [status] * 10
    with pytest.raises(OSError, match=f"HTTP {status}"):
        FILE.fetch()
    assert 10 - len(failures) == attempts
    assert not list(downloads.cache_folder().iterdir())


def test_a_host_out_of_reach_is_not_waited_for_twice(served, failures):
    served.write_bytes(b"right")
    failures += [None] * 5
    for left in (1, 0):
        with pytest.raises(OSError, match="ConnectionError"):
            FILE.fetch()
        assert len(failures) == left
    assert FILE.fetch().read_bytes() == b"right"


def test_an_optional_file_gets_one_attempt(served, failures):
    failures += [503] * 3
    with downloads.one_attempt(), pytest.raises(OSError, match="HTTP 503"):
        FILE.fetch()
    assert len(failures) == 2


def test_a_damaged_download_is_fetched_again(served):
    served.write_bytes(b"right")
    FILE.fetch().write_bytes(b"wrong")
    assert FILE.fetch().read_bytes() == b"right"


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_group_can_read_the_cache(served):
    served.write_bytes(b"right")
    earlier = os.umask(0o027)
    try:
        FILE.fetch()
        downloads.parsed_once("key", lambda: pd.DataFrame({"a": [1]}))
    finally:
        os.umask(earlier)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in downloads.cache_folder().rglob("*")}
    assert modes == {0o640, 0o750}


def test_local_folder_comes_first_and_is_verified(served, tmp_path):
    (tmp_path / "x.txt").write_bytes(b"right")
    assert FILE.fetch() == tmp_path / "x.txt"
    (tmp_path / "x.txt").write_bytes(b"wrong")
    with pytest.raises(OSError, match="wrong SHA-256"):
        FILE.fetch()


def test_parses_once():
    first = downloads.parsed_once("key", lambda: pd.DataFrame({"a": [1]}))
    pd.testing.assert_frame_equal(downloads.parsed_once("key", pytest.fail), first)


def test_a_damaged_parsed_file_is_made_anew(tmp_path, monkeypatch):
    monkeypatch.setenv("PYBRAINMIX_CACHE", str(tmp_path))
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"address": rng.integers(10**8, size=500), "probe": "cg01"})
    downloads.parsed_once("key", table.copy)
    (path,) = tmp_path.rglob("*.feather")
    for _ in range(100):
        content = bytearray(path.read_bytes())
        content[rng.integers(len(content))] ^= 1 << rng.integers(8)
        path.write_bytes(content)
        assert downloads.parsed_once("key", table.copy).equals(table)
    assert downloads.parsed_once("key", pytest.fail).equals(table)
