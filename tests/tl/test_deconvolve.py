import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix._core.rfile import read_objects
from tests.support import as_adata, table

pytestmark = pytest.mark.filterwarnings("ignore:CETYGO exceeds", "ignore:As few as")


def check(adata, expected, *, suffix="", score="CETYGO_observed_only"):
    ours = adata.obsm["proportions"]
    np.testing.assert_allclose(ours, expected[ours.columns + suffix], atol=1e-5)
    np.testing.assert_allclose(adata.obs["cetygo"], expected[score], atol=1e-5)
    np.testing.assert_array_equal(adata.obs["markers_missing"], expected["nCGmissing"])


def simulated(golden, bulk="bulk", means="coef_both"):
    bulk, means = (table(golden / "deconv" / f"{name}.csv.gz") for name in (bulk, means))
    return as_adata(bulk), pbm.panels.Panel(means)


@pytest.mark.parametrize(
    ("bulk", "means", "answer", "options"),
    [
        ("bulk", "coef_both", "cetygo", {"score": "CETYGO"}),
        ("bulk_na", "coef_both", "cetygo_na", {}),
        (
            "bulk",
            "coef_two_types",
            "cetygo_two_types",
            {"suffix": "_nonneg", "score": "CETYGO_nonneg"},
        ),
    ],
)
def test_equals_cetygo(golden, bulk, means, answer, options):
    adata, panel = simulated(golden, bulk, means)
    pbm.tl.deconvolve(adata, panel)
    check(adata, table(golden / "deconv" / f"{answer}.csv"), **options)


@pytest.mark.parametrize("name", pbm.panels.available())
def test_published_models_on_real_data(golden, data, name):
    file, answer = "bulkdata", name
    if name != "blood":
        _, number, method = name.split("-")
        file, answer = "pfcdata", f"brain_{method.upper()}_panel{number}"
    adata = as_adata(read_objects(data / "downloads" / f"{file}.rda")[file])
    pbm.tl.deconvolve(adata, name)
    expected = table(golden / "cetygo_real" / f"{answer}.csv")
    expected.columns = expected.columns.str.replace("NeuNNeg_Sox10Neg_" * 2, "NeuNNeg_Sox10Neg_")
    check(adata, expected)


def test_one_sample_gives_its_row_in_the_batch(golden):
    adata, panel = simulated(golden, "bulk_na")
    alone = adata[3:4].copy()
    for each in (adata, alone):
        pbm.tl.deconvolve(each, panel)
    np.testing.assert_allclose(alone.obsm["proportions"], adata.obsm["proportions"][3:4])


def test_poor_fit_and_few_markers_are_reported(golden):
    adata, panel = simulated(golden)
    adata.X[1] = np.random.default_rng(0).random(adata.n_vars)
    with pytest.warns(UserWarning, match="CETYGO exceeds 0.1 for bulk02"):
        pbm.tl.deconvolve(adata, panel)
    with pytest.warns(UserWarning, match="under half"):
        pbm.tl.deconvolve(adata[:, panel.means.index[::3]].copy(), panel)
    with pytest.raises(ValueError, match="Fewer than 5"):
        pbm.tl.deconvolve(adata[:, panel.means.index[:4]].copy(), panel)


def test_percentages_are_refused(golden):
    adata, panel = simulated(golden)
    adata.X *= 100
    with pytest.raises(ValueError, match="between 0 and 1"):
        pbm.tl.deconvolve(adata, panel)
    assert "proportions" not in adata.obsm
