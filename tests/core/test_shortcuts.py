"""Each quick kernel gives what the plain way does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import pybrainmix as pbm
from benchmarks import studies
from pybrainmix._stats.preprocess.dasen import Type, background_peak, quantile_curves
from pybrainmix._stats.preprocess.quality import median
from pybrainmix._stats.preprocess.tally import bandwidth, tally
from pybrainmix._stats.regions.resampling import Hunt
from pybrainmix._stats.regions.runs import marked
from pybrainmix.tl._model.regions import bump_model

READINGS = st.sampled_from([0, 1, 2.5, -3, 65535, 65536, 2**17, np.nan]) | st.integers(0, 9)


@given(arrays(bool, array_shapes(min_side=0, max_side=12)))
def test_marked(mask):
    np.testing.assert_array_equal(marked(mask), np.flatnonzero(mask))


@given(st.lists(READINGS))
def test_median_and_tally(values):
    x = np.array([*values, 4], np.float32)
    assert median(x) == np.nanmedian(x.astype(float))
    np.testing.assert_array_equal(tally(x)[:2], np.unique(x[~np.isnan(x)], return_counts=True))


@pytest.mark.parametrize("missing", [0, 7])
def test_the_rises_of_a_curve_add_up_to_the_sorted_leaders(missing):
    x = np.random.default_rng(0).integers(50, 90, 200).astype(np.float32)
    x[0], x[1], x[200 - missing :] = 10, 99, np.nan  # The extremes only follow.
    (curve,) = quantile_curves(x, [Type(slice(None), np.arange(20))])
    curve.add_to(rises := np.zeros(curve.length + 1))
    expected = np.nanquantile(x[20:].astype(float), np.linspace(0, 1, 180))
    np.testing.assert_allclose(rises[:-1].cumsum(), expected)


@pytest.mark.parametrize(("centre", "sd"), [(-200, 100), (400, 3), (2500, 9000), (5200, 400)])
def test_the_background_peak_is_the_mode_of_the_density(centre, sd):
    values, counts = tally(np.random.default_rng(0).normal(centre, sd, 300).round())[:2]
    grid, width = np.linspace(0, 5000, 10_001), bandwidth(values, counts)
    near = np.abs(values - 2500) <= 2500 + 4 * width
    density = np.exp(-0.5 * ((grid[:, None] - values[near]) / width) ** 2) @ counts[near]
    assert background_peak(values, counts) == pytest.approx(grid[density.argmax()], abs=1)


@pytest.mark.parametrize("options", [{"model": "M1"}, {}, {"contrasts": ["b - a"]}])
def test_no_large_t_is_passed_over(options):
    adata = studies.simulated(30, 2, 0, n_probes=2000)
    adata.obs["level"] = np.tile(list("abc"), 10)
    (analysis,) = pbm.tl.fit(adata, "level", **options)._analyses.values()
    model = bump_model(analysis)[0]
    block = model.prepare(adata.X, np.arange(2000) // 5)[1]
    frames = model.resamples(20, np.random.default_rng(0))
    quick, plain = (
        {
            (track, column): t
            for track, column, t in zip(*found, strict=True)
            if abs(t) > model.cutoff + 1e-4
        }
        for found in (
            model._beyond_cutoff(block, frames),
            Hunt._beyond_cutoff(model, block, frames),
        )
    )
    assert len(plain) > 500
    assert quick == pytest.approx(plain, rel=1e-5)
