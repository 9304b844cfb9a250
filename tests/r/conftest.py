import pytest

from pybrainmix._robjects.frames import to_python
from pybrainmix.r import _calls, _from_r, _session


class Session:
    """R, for stating what a test expects there."""

    def __call__(self, code, **values):
        """Evaluate code among these variables."""
        with _session.rinterface().openrlib.rlock:
            function = _calls.call("find_function", f"function({', '.join(values)}) {{{code}}}")
            return _calls.call("call_by_reference", function, _calls.arguments(**values))

    def value(self, code, **values):
        return to_python(_from_r.from_r(self(code, **values)))

    def holds(self, code, **values):
        return self.value(f"isTRUE({code})", **values)[0]

    def has(self, package):
        return self.holds("nzchar(system.file(package = name))", name=package)

    def require(self, *packages):
        for package in packages:
            if not self.has(package):
                pytest.skip(f"needs the R package {package}")


@pytest.fixture(scope="session")
def r():
    return Session()


@pytest.fixture
def bioconductor(r):
    r.require("SummarizedExperiment")


@pytest.fixture
def peers(r):
    r.require("minfi", "wateRmelon")
