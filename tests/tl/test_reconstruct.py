import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from tests.panels.references import Tissue


@pytest.fixture
def study():
    tissue = Tissue()
    reference, (bulk, _) = tissue.sorted(8), tissue.bulk(10)
    panel = pbm.panels.train(reference, "cell_type")
    pbm.tl.deconvolve(bulk, panel)
    return tissue, reference, panel, bulk


def test_a_panel_gives_the_residuals_behind_cetygo(study):
    *_, panel, bulk = study
    residual = pbm.tl.reconstruct(bulk, panel).layers["residual"]
    np.testing.assert_allclose(np.sqrt((residual**2).mean(axis=1)), bulk.obs["cetygo"], atol=1e-6)


def test_tables_are_matched_by_name(study):
    tissue, *_, bulk = study
    profiles = pd.DataFrame(tissue.profiles.T, tissue.var.index, tissue.types)
    predicted = pbm.tl.reconstruct(bulk, profiles.iloc[:99:-1, ::-1])
    expected = bulk.obsm["proportions"] @ profiles.iloc[100:].T
    pd.testing.assert_frame_equal(predicted.to_df(), expected, check_dtype=False, atol=1e-6)


def test_sorted_samples_leave_only_a_real_change(study):
    _, reference, _, bulk = study
    bulk.X[:, -1] += 0.1
    shift = pbm.tl.reconstruct(bulk, reference).layers["residual"].mean(axis=0)
    assert shift[-1] == pytest.approx(0.1, abs=0.02)
    assert np.abs(shift[:-1]).max() < 0.04


def test_what_is_lacking_is_named(study):
    _, reference, panel, bulk = study
    with pytest.raises(ValueError, match="profiles are of type0, type1, but"):
        pbm.tl.reconstruct(bulk, panel.means.iloc[:, :2])
    with pytest.raises(ValueError, match="none of the profiles' probes"):
        pbm.tl.reconstruct(bulk, panel.means.add_prefix("x", axis=0))
    with pytest.raises(ValueError, match=r"Run tl\.deconvolve"):
        pbm.tl.reconstruct(reference, panel)
