"""Making samples independent that share random effects."""

import numpy as np
from scipy import sparse

from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import Basis, orthonormal
from pybrainmix._stats.model.design import Design


class Whitener:
    """Multiplies by (I + ZZ')^-½: for the donors first, and then for the other random columns.

    The samples have been multiplied by `scales`, which donors do not have.
    """

    def __init__(self, design: Design, scales: Array) -> None:
        self._steps: list[tuple[Basis, Array]] = []
        nothing = np.empty((len(scales), 0))
        if (donors := design.groups) is not None and not donors.fixed:
            sizes = np.bincount(donors.codes)
            axes = Basis(nothing, sparse.csr_array(donors.members() * sizes**-0.5))
            self._add(axes, sizes * donors.ratio)
        if design.random is not None:
            random = self(design.random * scales[:, None])
            if design.fixed_groups:
                random = orthonormal(np.ones((len(scales), 1)), design.groups, scales)[0].without(
                    random
                )
            directions, lengths, _ = np.linalg.svd(random, full_matrices=False)
            self._add(Basis(directions), lengths**2)

    def _add(self, axes: Basis, variances: Array) -> None:
        self._steps.append((axes, 1 - (1 + variances[:, None]) ** -0.5))

    def __bool__(self) -> bool:
        return bool(self._steps)

    def __call__(self, values: Array) -> Array:
        for exact, shrinkage in self._steps:
            axes = exact.astype(values.dtype)
            values = values - axes @ (shrinkage.astype(values.dtype) * (axes.T @ values))
        return values
