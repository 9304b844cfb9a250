import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm


@pytest.fixture
def tables():
    north = {"probe": ["cg1", "cg2"], "estimate": [0.01, 0.08], "se": 0.01, "n": 120}
    south = {"probe": ["cg1_TC21", "cg7_TC21"], "estimate": [0.01, 0.02], "se": 0.02, "n": 30}
    return {
        "north": pd.DataFrame(north),
        "south": pd.DataFrame(south | {"older_name": [None, "cg2"]}),
    }


def written(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("site", ["cg2", "cg7_TC21"])
def test_a_site_shows_n_weights_and_heterogeneity(tables, site, ax):
    pooled = pbm.tl.meta_analyze(tables, method="fixed")
    pbm.pl.forest(tables, pooled=pooled, site=site, ax=ax)
    assert written(ax) == ["cg2", "120", "80%", "30", "20%", "150", "I² = 86%", "n", "Weight"]
    np.testing.assert_allclose(ax.patches[0].get_xy()[1, 0], 0.068)


def test_a_pooled_row_holds_its_cohorts(tables, ax):
    pooled = pbm.tl.meta_analyze(tables, by_cohort=True)
    pbm.pl.forest(pooled.iloc[1], ax=ax)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["north", "south", "Pooled"]
    assert written(ax)[1:5] == ["120", "54%", "30", "46%"]


def test_an_unknown_site_is_named(tables):
    with pytest.raises(ValueError, match="No table has the site cg5"):
        pbm.pl.forest(tables, site="cg5")
