import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import pybrainmix as pbm
from pybrainmix._stats.preprocess.dasen import background_peak, map_onto
from pybrainmix._stats.preprocess.tally import tally
from tests.support import as_adata, assert_matches, table


def intensities(golden, suffix=""):
    meth, unmeth = (table(golden / "dasen" / f"{s}{suffix}.csv.gz") for s in ("meth", "unmeth"))
    var = table(golden / "dasen" / "design.csv.gz").rename(columns={"type": "design"})
    return as_adata(meth / (meth + unmeth), var=var, meth=meth, unmeth=unmeth)


@pytest.mark.parametrize("suffix", ["", "_na"])
def test_equals_watermelon(golden, engine, suffix):
    adata = intensities(golden, suffix)
    pbm.pp.dasen(adata, engine=engine)
    assert_matches(adata, table(golden / f"dasen/dasen_roco{suffix}_beta.csv.gz"), atol=5e-5)


def test_background_peaks_equal_r(golden):
    adata = intensities(golden)
    expected = table(golden / "dasen" / "offsets.csv")
    for design in ("I", "II"):
        meth = adata.layers["meth"][:, adata.var["design"] == design]
        peaks = [background_peak(*tally(row)[:2]) for row in meth]
        np.testing.assert_allclose(peaks, expected[f"peak_meth_{design}"], atol=1e-8)


@pytest.mark.parametrize(
    ("answer", "filtered", "offset"),
    [
        ("unfiltered_dasen", False, 100),
        ("pfilter_dasen", True, 100),
        ("pfilter_dasen_getbeta", True, 0),
    ],
)
def test_from_idat_files(raw, golden, engine, answer, filtered, offset):
    adata = pbm.pp.pfilter(raw, engine=engine) if filtered else raw
    pbm.pp.dasen(adata, offset=offset, engine=engine)
    assert_matches(adata, table(golden / f"idat/expected/beta_{answer}.csv.gz"), atol=5e-5)


def test_groups_are_normalised_apart(raw, engine):
    women = raw[raw.obs["Sex"] == "F"].copy()
    pbm.pp.dasen(women)
    pbm.pp.dasen(raw, groupby="Sex", engine=engine)
    assert_matches(raw, women.to_df().T, atol=5e-5)


@given(st.lists(st.integers(0, 20) | st.just(np.nan), min_size=2), st.sampled_from([1, 0.3, 1e5]))
def test_values_take_the_curve_at_their_mean_rank(values, scale):
    x = np.array([*values, 3, 4], np.float32) * np.float32(scale)
    curve = np.arange(len(x), dtype=float) ** 2
    at = (rankdata(x, nan_policy="omit") - 1) / (np.isfinite(x).sum() - 1)
    expected = np.interp(at, np.linspace(0, 1, len(x)), curve)
    np.testing.assert_allclose(map_onto(x, curve), expected, rtol=1e-6)


def test_bad_input_leaves_the_data_alone(raw):
    raw.layers["meth"][2] = np.nan
    before = raw.X.copy()
    with pytest.raises(ValueError, match=raw.obs_names[2]):
        pbm.pp.dasen(raw)
    raw.obs["batch"] = pd.Series("a", raw.obs_names[1:])
    with pytest.raises(ValueError, match=f"'batch' has no value for {raw.obs_names[0]}"):
        pbm.pp.dasen(raw, groupby="batch")
    with pytest.raises(ValueError, match="at least two"):
        pbm.pp.dasen(raw[:1].copy())
    np.testing.assert_array_equal(raw.X, before)


def test_normalised_data_is_refused_but_noob_may_come_first(raw):
    pbm.pp.noob(raw)
    pbm.pp.dasen(raw)
    once = raw.X.copy()
    with pytest.raises(ValueError, match="been through dasen, and dasen would normalise it twice"):
        pbm.pp.dasen(raw)
    np.testing.assert_array_equal(raw.X, once)
