"""R's functions and scripts, its errors and warnings, threads and converters."""

import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix.r import _steps
from pybrainmix.r._converter import with_our_rules
from tests.support import assert_matches

pytestmark = pytest.mark.r


@pytest.fixture
def adata(raw):
    return raw[:, np.isfinite(raw.X).all(axis=0)][:, :300].copy()


def test_normalize_quantiles(r, adata):
    r.require("limma")
    before = adata.X.copy()
    result = pbm.r.apply(adata, "limma::normalizeQuantiles", ties=False)
    expected = np.sort(before).mean(axis=0)[before.argsort(kind="stable").argsort()]
    np.testing.assert_allclose(result.X, expected, atol=1e-6)
    np.testing.assert_array_equal(adata.X, before)
    assert provenance.normalisations(result) == ["limma::normalizeQuantiles"]
    assert "limma" in provenance.steps(result)[-1].versions
    assert "meth" not in result.layers
    assert "detection_p" in result.layers


def test_combat_takes_its_batch_by_name(r, adata):
    r.require("sva")
    batch = adata.obs["slide"]
    result = pbm.r.apply(
        adata, "sva::ComBat", batch=batch.sample(frac=1, random_state=1), par_prior=True
    )
    expected = r.value("sva::ComBat(as.matrix(x), batch)", x=adata.to_df().T, batch=list(batch))
    assert_matches(result, expected, atol=1e-6)
    assert not np.allclose(result.X, adata.X, atol=1e-3)


@pytest.mark.usefixtures("bioconductor")
@pytest.mark.parametrize("cls", ["matrix", "SummarizedExperiment"])
def test_results_are_aligned_by_name(adata, cls):
    result = pbm.r.apply(adata, "function(x, n) x[n:1, c(5, 2)]", 10, cls=cls)
    for layer in (None, "meth"):
        pd.testing.assert_frame_equal(result.to_df(layer), adata[[1, 4], :10].to_df(layer))
    assert provenance.normalisations(result) == []


@pytest.mark.usefixtures("bioconductor")
def test_new_columns_come_back_and_strange_samples_do_not(adata):
    result = pbm.r.apply(
        adata, "function(x) { x$rank <- 1:8; x[, 8:1] }", cls="SummarizedExperiment"
    )
    assert result.obs["rank"].tolist() == list(range(1, 9))
    with pytest.raises(ValueError, match="not in the data: a, b"):
        pbm.r.apply(adata, "function(x) `colnames<-`(x, letters[1:8])", cls="SummarizedExperiment")


def test_betas_follow_a_changed_intensity(adata):
    result = pbm.r.apply(adata, "function(x) unname(x) * 2", layer="meth")
    doubled = 2 * adata.layers["meth"]
    np.testing.assert_allclose(result.X, doubled / (doubled + adata.layers["unmeth"]), atol=1e-6)


def test_other_results_come_as_pandas(adata):
    means = pbm.r.apply(adata, "colMeans")
    pd.testing.assert_series_equal(means, adata.to_df().astype(float).mean(axis=1))
    assert list(pbm.r.apply(adata, "cor").columns) == list(adata.obs_names)
    odds = pbm.r.apply(adata, "function(x) list(1i, NULL, as.POSIXlt('2020-01-02'), y ~ x)")
    assert (odds[0][0], odds[1], odds[2][0]) == (1j, None, pd.Timestamp("2020-01-02"))
    assert list(odds[3].rclass) == ["formula"]


def test_a_seed_holds_for_one_call(r, adata):
    state = r("set.seed(7); .Random.seed")
    a, b, c = (pbm.r.apply(adata, "function(x) runif(1)", seed=seed)[0] for seed in (1, 1, 2))
    assert a == b != c
    assert r.holds("identical(state, .Random.seed)", state=state)


def test_text_is_never_code(adata):
    text = "\"); stop('ran'); (\"`\\ {x} %s\n"
    assert pbm.r.apply(adata, "function(x, ...) list(...)", **{text: text})[text][0] == text


def test_conditions_become_pythons(adata):
    with pytest.raises(pbm.r.RError, match="no such luck"):
        pbm.r.apply(adata, "function(x) stop('no such luck')")
    with pytest.warns(UserWarning, match="mind the gap") as caught:
        assert pbm.r.apply(adata, "function(x) { warning('mind the gap'); 1 }")[0] == 1
    assert caught[0].filename == __file__
    with pytest.raises(pbm.r.RSetupError, match=r'BiocManager::install\("notThere"\)'):
        pbm.r.apply(adata, "notThere::f")


@pytest.mark.parametrize(
    ("code", "cls"),
    [
        ("function(x) log2((x + 0.01) / (1.01 - x))", "matrix"),
        ("function(x) x - rowMeans(x)", "matrix"),
        ("function(x) SummarizedExperiment::assay(x, 'detection_p')", "SummarizedExperiment"),
    ],
    ids=["M-values", "residuals", "p-values"],
)
def test_only_betas_go_into_x(adata, code, cls):
    table = pbm.r.apply(adata, code, cls=cls)
    assert isinstance(table, pd.DataFrame)
    assert (list(table.index), list(table.columns)) == ([*adata.var_names], [*adata.obs_names])


def test_a_named_package_is_attached_for_the_call_alone(r, adata):
    before = list(r.value("search()"))
    found = pbm.r.apply(adata, "function(x) { splines::bs; exists('interpSpline') }")
    assert found[0]
    assert list(r.value("search()")) == before


def test_a_limma_fit_is_one_table(adata):
    design = pd.DataFrame({"mean": 1, "age": adata.obs["Age"]})
    fit = "limma::eBayes(limma::lmFit(x, design))"
    table = pbm.r.apply(adata, f"function(x, design) {fit}", design)
    top = pbm.r.apply(adata, f"function(x, design) limma::topTable({fit}, 'age')", design)
    assert list(table.index) == list(adata.var_names)
    for ours, theirs in [("coefficients", "logFC"), ("t", "t"), ("p.value", "P.Value")]:
        assert list(table[ours]["age"][top.index]) == list(top[theirs])
    assert list(table["Amean"][top.index]) == list(top["AveExpr"])


def test_bumps_are_a_region_table(r, adata):
    bumps = "function(x, table) structure(list(table = table, coef = x[, 1]), class = 'bumps')"
    found = pd.DataFrame({"chr": ["chr2"], "start": [5.0], "end": [9.0], "value": [0.1]})
    ranges = pbm.r.from_table(pbm.r.apply(adata, bumps, found))
    assert list(r.value("as.character(x)", x=ranges)) == ["chr2:5-9"]
    assert pbm.r.apply(adata, bumps, np.nan).empty


@pytest.mark.parametrize("busy", ["for (i in 1:1e7) try(sqrt(2))", "Sys.sleep(60)"])
def test_ctrl_c_stops_r(adata, busy):
    handler = signal.getsignal(signal.SIGINT)
    press = "system(sprintf('(sleep 0.3; kill -INT %d)', Sys.getpid()), wait = FALSE)"
    with pytest.raises(KeyboardInterrupt):
        pbm.r.apply(adata, f"function(x) {{ {press}; {busy} }}")
    assert signal.getsignal(signal.SIGINT) is handler
    assert pbm.r.apply(adata, "ncol")[0] == adata.n_obs


def test_a_handler_of_sigterm_stops_r_too(adata):
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with pytest.raises(SystemExit, match="143"):
            pbm.r.apply(adata, "function(x) { tools::pskill(Sys.getpid()); for (i in 1:1e9) i }")
    finally:
        signal.signal(signal.SIGTERM, before)


def test_normalize_by_group_and_its_options(r, adata, monkeypatch):
    method = ("limma::normalizeQuantiles", None, "matrix")
    monkeypatch.setitem(_steps._METHODS, "noob", method)
    adata.obs["sorted"] = list("abbaabab")
    result = pbm.r.normalize(adata, "noob", groupby="sorted", ties=False)
    assert list(result.obs_names) == list(adata.obs_names)
    for group in "ab":
        rows = adata.obs["sorted"] == group
        alone = pbm.r.apply(adata[rows].copy(), method[0], ties=False)
        np.testing.assert_array_equal(result[rows].X, alone.X)
    assert provenance.normalisations(result) == ["noob"]
    assert "meth" not in result.layers
    with pytest.raises(ValueError, match="has been through noob"):
        pbm.r.normalize(result, "noob")
    with pytest.raises(ValueError, match="Unknown option of noob 'tie'"):
        pbm.r.normalize(adata, "noob", tie=False)


def test_the_combat_example_of_the_manual_keeps_effects_and_bounds(r, golden):
    r.require("sva")
    page = (golden.parents[1] / "docs" / "r-bridge.md").read_text("utf-8")
    (example,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "sva" in code)
    rng = np.random.default_rng(0)
    case = np.r_[np.arange(20) < 16, np.arange(20) < 4]  # most cases are on the first slide
    slide = np.repeat([0, 1], 20)
    logits = rng.normal(0, 2, 200) + rng.normal(0, 0.2, (40, 200)) + 0.5 * slide[:, None]
    logits[:, :20] += case[:, None]
    columns = {"diagnosis": case, "slide": slide, "age": rng.normal(70, 9, 40), "sex": [0, 1] * 20}
    obs = pd.DataFrame(columns).rename(str)
    scope = {"pbm": pbm, "adata": anndata.AnnData(expit(logits).astype(np.float32), obs=obs)}
    exec(example, scope)
    after = logit(scope["adjusted"].X)
    design = np.column_stack([np.ones(40), case, slide])
    effects = np.linalg.lstsq(design, after)[0]
    assert effects[1, :20].mean() == pytest.approx(1, abs=0.1)
    assert abs(effects[2].mean()) < 0.05


def test_calls_from_worker_threads(adata):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: pbm.r.apply(adata, "function(x, k) x / k", k), range(1, 13))
    for k, result in enumerate(results, 1):
        np.testing.assert_allclose(result.X, adata.X / k, rtol=1e-6)


@pytest.mark.usefixtures("bioconductor")
def test_converters_are_scoped_and_left_alone(adata):
    converter = pbm.r.converter
    import rpy2.robjects as ro
    from rpy2.robjects import numpy2ri

    before = ro.conversion.get_conversion()
    with converter.context():
        assert ro.r("function(x) x[1:5, ]")(adata).shape == (8, 5)
        assert ro.r("data.frame(n = c(1L, NA))")["n"].tolist() == [1, pd.NA]
        assert ro.r("matrix(1:2, dimnames = list(c('a', 'b'), 'x'))").loc["b", "x"] == 2
        regions = pd.DataFrame({"chrom": ["chr1"], "start": [1], "end": [2]})
        assert ro.r("is.data.frame")(regions)[0]
        with pytest.warns(UserWarning, match="left as it is"):
            counts = ro.r("SummarizedExperiment::SummarizedExperiment(diag(9, 2))")
        assert counts.rclass[0] == "SummarizedExperiment"
        assert isinstance(ro.r("list(1)"), ro.ListVector)
    assert ro.conversion.get_conversion() is before

    wrapped = ro.r("identity")(pbm.r.from_anndata(adata))
    with (ro.default_converter + numpy2ri.converter).context() as theirs:
        np.testing.assert_array_equal(pbm.r.to_anndata(wrapped).X, adata.X)
        assert ro.conversion.get_conversion() is theirs


@pytest.mark.usefixtures("bioconductor")
def test_another_packages_rule_keeps_the_data_that_is_not_ours(adata):
    from rpy2 import robjects as ro

    theirs = ro.conversion.Converter("single cells")
    theirs.py2rpy.register(anndata.AnnData, lambda _: ro.StrVector(["theirs"]))
    with with_our_rules(theirs).context():
        assert ro.r("identity")(anndata.AnnData(np.ones((1, 1))))[0] == "theirs"
        assert ro.r("class")(adata)[0] == "SummarizedExperiment"


@pytest.mark.parametrize("step", ["pfilter", "dasen"])
def test_the_record_says_what_ran(r, raw, step):
    result = getattr(pbm.pp, step)(raw, engine="r") or raw
    versions = provenance.steps(result)[-1].versions
    assert "R" in versions
    assert ("wateRmelon" in versions) == r.has("wateRmelon")


def assert_engines_agree(adata, **options):
    native = adata.copy()
    pbm.pp.dasen(native, **options)
    pbm.pp.dasen(adata, engine="r", **options)
    np.testing.assert_allclose(adata.X, native.X, rtol=0, atol=5e-5)


def test_dasen_on_one_design_type(raw):
    assert_engines_agree(raw[:, raw.var["design"] == "I"].copy())


def test_a_single_sample(raw):
    one = raw[:1].copy()
    assert pbm.pp.pfilter(one, engine="r").shape == pbm.pp.pfilter(one).shape
    raw.obs["group"] = ["a"] * 7 + ["b"]
    with pytest.warns(UserWarning, match="groups of one"):
        assert_engines_agree(raw, groupby="group")
