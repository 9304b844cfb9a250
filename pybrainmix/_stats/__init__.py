"""Array kernels. Each works on a block of samples or of probes, and knows no AnnData, file or R."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
