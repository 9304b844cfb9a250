import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pybrainmix as pbm
from pybrainmix._robjects.files import read_objects
from pybrainmix._stats.deconvolve import projection
from tests.panels.references import Tissue, rmse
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
def test_published_models_on_real_data(answers, data, name):
    file, answer = "bulkdata", name
    if name != "blood":
        _, number, method = name.split("-")
        file, answer = "pfcdata", f"brain_{method.upper()}_panel{number}"
    adata = as_adata(read_objects(data / "downloads" / f"{file}.rda")[file])
    pbm.tl.deconvolve(adata, name)
    expected = table(answers / "cetygo_real" / f"{answer}.csv")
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


@pytest.mark.parametrize("gaps", ["", "_na"])
@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ("project{}_lessThanOne_FALSE", {"method": "houseman"}),
        ("project{}_lessThanOne_TRUE", {"constraint": "at_most_one"}),
        ("epidish_rpc{}", {"method": "rpc"}),
    ],
)
def test_other_solvers_equal_their_peers(golden, gaps, answer, options):
    adata, panel = simulated(golden, f"bulk{gaps}")
    pbm.tl.deconvolve(adata, panel, **options)
    expected = table(golden / "deconv" / f"{answer.format(gaps)}.csv")
    np.testing.assert_allclose(adata.obsm["proportions"], expected, atol=1e-6)


def test_sum_to_one_equals_minfi_where_its_bound_holds(golden):
    adata, panel = simulated(golden)
    pbm.tl.deconvolve(adata, panel, constraint="sum_to_one")
    expected = table(golden / "deconv" / "project_lessThanOne_TRUE.csv")
    bound = expected.sum(axis=1) > 1 - 1e-9
    assert 2 < bound.sum() < len(bound)
    np.testing.assert_allclose(adata.obsm["proportions"][bound], expected[bound], atol=1e-6)
    np.testing.assert_allclose(adata.obsm["proportions"].sum(axis=1), 1)


@given(seed=st.integers(0, 10**6), k=st.integers(2, 8), scale=st.sampled_from([1e-3, 1, 1e6]))
def test_sum_to_one_is_optimal(seed, k, scale):
    rng = np.random.default_rng(seed)
    x, y = rng.random((20, k)), rng.normal(0.5, 1, 20)
    (w,) = projection.solve(scale * (x.T @ x)[None], scale * (y @ x)[None], "sum_to_one")
    gradient = (x @ w - y) @ x
    assert (w.min() >= 0, w.sum()) == (True, pytest.approx(1))
    np.testing.assert_allclose(gradient[w > 0], gradient.min(), atol=1e-8)


@pytest.fixture
def trained():
    tissue = Tissue(3, 0.01)
    return pbm.panels.train(tissue.sorted(10), "cell_type"), *tissue.bulk(6)


def test_gls_equals_the_textbook_formula_on_the_markers_present(trained):
    panel, bulk, _ = trained
    bulk.X[0, ::3] = np.nan
    pbm.tl.deconvolve(bulk, panel, constraint="nonnegative")
    y = bulk.to_df().iloc[0][panel.probes].dropna()
    x, noise = panel.means.loc[y.index].to_numpy(), panel.covariance.loc[y.index].to_numpy()
    assert noise.shape[1] > 1
    weighted = np.linalg.solve(np.diag(noise[:, 0]) + noise[:, 1:] @ noise[:, 1:].T, x)
    expected = np.linalg.solve(weighted.T @ x, weighted.T @ y)
    np.testing.assert_allclose(bulk.obsm["proportions"].iloc[0], expected, atol=1e-9)


@pytest.mark.parametrize("method", ["gls", "houseman", "rpc"])
def test_gaps_in_other_samples_change_nothing(trained, method):
    panel, bulk, _ = trained
    alone = bulk[2:3].copy()
    bulk.X[[0, 5], ::2] = np.nan
    for each in (bulk, alone):
        pbm.tl.deconvolve(each, panel, method=method)
    for key in ("proportions", "proportions_lower", "proportions_upper"):
        np.testing.assert_allclose(alone.obsm[key], bulk.obsm[key][2:3], atol=1e-9)


def test_intervals_widen_with_misfit(trained):
    panel, bulk, _ = trained
    bulk.X[1] = bulk.X[0] + np.random.default_rng(0).normal(0, 0.05, bulk.n_vars)
    pbm.tl.deconvolve(bulk, panel)
    width = (bulk.obsm["proportions_upper"] - bulk.obsm["proportions_lower"]).to_numpy()
    assert (width[1] > 2 * width[0]).all()


def test_epicv2_replicates_count_once(trained):
    panel, bulk, _ = trained
    betas = bulk.to_df().T
    twice = betas.iloc[:80]
    parts = {"_TC21": betas.iloc[80:], "_BC11": twice + 0.05, "_BC12": twice - 0.05}
    parts["_BC13"] = twice * np.nan
    epic = as_adata(pd.concat([part.add_suffix(end, axis=0) for end, part in parts.items()]))
    for each in (bulk, epic):
        pbm.tl.deconvolve(each, panel)
    np.testing.assert_allclose(epic.obsm["proportions"], bulk.obsm["proportions"], atol=1e-6)
    assert not epic.obs["markers_missing"].any()


def test_one_panel_per_group():
    tissues = {"Cortex": Tissue(seed=1), "Cerebellum": Tissue(seed=2)}
    panels = {name: pbm.panels.train(t.sorted(5), "cell_type") for name, t in tissues.items()}
    panels["Cerebellum"] = pbm.panels.Panel(panels["Cerebellum"].means.iloc[:, ::-1])
    samples, truths = zip(*(tissue.bulk(4) for tissue in tissues.values()), strict=True)
    bulk = anndata.concat(samples, label="area", keys=list(tissues), index_unique="-")
    order = np.random.default_rng(0).permutation(8)
    bulk = bulk[order].copy()
    with pytest.raises(ValueError, match="groupby="):
        pbm.tl.deconvolve(bulk, panels)
    with pytest.raises(ValueError, match="No panel is given for Cerebellum"):
        pbm.tl.deconvolve(bulk, {"Cortex": panels["Cortex"]}, groupby="area")
    pbm.tl.deconvolve(bulk, panels, groupby="area")
    assert rmse(bulk, np.vstack(truths)[order]) < 0.01


@pytest.fixture
def cortex(data):
    return as_adata(read_objects(data / "downloads" / "pfcdata.rda")["pfcdata"])


def test_all_models_in_one_call(answers, cortex):
    with pytest.warns(UserWarning, match="Under half the markers .* brain-6-anova"):
        pbm.tl.deconvolve(cortex, "all")
    best = cortex.obsm["best_estimates"]
    assert (best.shape[1], cortex.obsm["model_cetygo"].shape[1]) == (10, 15)
    for model, cell_types in {
        "ANOVA_panel1": ["NeuNPos", "NeuNNeg_SOX10Neg"],
        "ANOVA_panel3": ["SATB2Pos", "SATB2Neg"],
        "IDOL_panel4": ["NeuNNeg_SOX10Pos"],
        "IDOL_panel5": ["NeuNNeg_Sox10Neg_IRF8Pos", "NeuNNeg_Sox10Neg_IRF8Neg"],
        "ANOVA_panel6": ["NeuNNeg", "NeuNPos_SOX6Pos", "NeuNPos_SOX6Neg"],
    }.items():
        expected = table(answers / "cetygo_real" / f"brain_{model}.csv")
        np.testing.assert_allclose(best[cell_types], expected[cell_types], atol=1e-5)
    check(cortex, table(answers / "cetygo_real" / "brain_ANOVA_panel1.csv"))


@pytest.mark.filterwarnings("ignore:Under half")
def test_a_model_without_markers_does_not_stop_the_others(cortex):
    cortex = cortex[:, ~cortex.var_names.isin(pbm.panels.load("brain-6-anova").probes)].copy()
    with pytest.warns(UserWarning, match="estimates are missing.* brain-6-anova"):
        pbm.tl.deconvolve(cortex, "all")
    assert cortex.obsm["best_estimates"].isna().all().sum() == 3


def test_results_survive_h5ad_whatever_the_labels(trained, tmp_path):
    panel, bulk, _ = trained
    names = ["NeuN+", "NeuN-/SOX10+", "NeuN-/SOX10-"]
    pbm.tl.deconvolve(bulk, pbm.panels.Panel(panel.means.set_axis(names, axis=1)))
    bulk.write_h5ad(tmp_path / "bulk.h5ad")
    again = anndata.read_h5ad(tmp_path / "bulk.h5ad")
    assert list(again.obsm["proportions"]) == ["NeuN+", "NeuN-_SOX10+", "NeuN-_SOX10-"]
    assert list(again.uns["pybrainmix"]["cell_types"]["label"]) == names


def test_bad_requests_leave_the_data_alone(trained, tmp_path):
    panel, bulk, _ = trained
    plain = pbm.panels.Panel(panel.means)
    for chosen, options, message in [
        (plain, {"method": "gls"}, "holds only means"),
        (plain, {"method": "rpc", "constraint": "nonnegative"}, "sum to one"),
        (plain, {"level": 95}, "between 0 and 1"),
        (pbm.panels.Panel(panel.means.assign(copy=panel.means["type0"])), {}, "cannot tell"),
        (pbm.panels.Panel(panel.means.add_prefix("x", axis=0)), {}, "Fewer than 5"),
        ("brain-1-anvoa", {}, "Did you mean 'brain-1-anova'"),
        (tmp_path / "absent.json", {}, "absent.json"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            pbm.tl.deconvolve(bulk, chosen, **options)
    assert not bulk.obsm
    assert bulk.obs.empty


def test_flat_sample_does_not_stop_rpc(golden):
    adata, panel = simulated(golden, "bulk")
    adata.X[1] = 0.5
    with pytest.warns(UserWarning, match=f"{adata.obs_names[1]} follow no cell type"):
        pbm.tl.deconvolve(adata, panel, method="rpc")
    expected = table(golden / "deconv" / "epidish_rpc.csv")
    expected.iloc[1] = np.nan
    np.testing.assert_allclose(adata.obsm["proportions"], expected, atol=1e-6)
