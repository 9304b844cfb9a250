import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from tests.pl.drawn import notes, points


@pytest.fixture
def table():
    names = ["weak", r"$\x$ strong", "long " * 40]
    columns = {"n_loci": [2, 9, 4], "expected": 1.0, "fold": [2, 9, 4], "p_value": [0.3, 1e-9, 0.1]}
    one = pd.DataFrame({"gene_set": names, **columns, "fdr": [0.3, 3e-9, 0.15]})
    return pd.concat([one.assign(cell_type="neuron"), one.assign(cell_type="glia", fold=np.nan)])


def test_the_strongest_sets_come_first(table, ax):
    assert pbm.pl.enrichment(table, "neuron", top=2, ax=ax) is ax
    assert points(ax).tolist() == [[9, 0], [4, 1]]
    assert ax.get_yticklabels()[0].get_text() == r"\$\x\$ strong"
    assert notes(ax) == ["Loci", "9", "4", "Expected", "1.0", "1.0", "FDR", "3e-09", "0.15"]


def test_a_type_without_hits_says_so(table, ax):
    pbm.pl.enrichment(table, "glia", ax=ax)
    assert "No hits to test" in notes(ax)
