"""R's functions and scripts, its errors and warnings, threads and converters."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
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


@pytest.mark.usefixtures("bioconductor")
def test_a_labs_script(r, adata, tmp_path):
    script = tmp_path / "it's a script.R"
    script.write_text(
        """setwd(tempdir())
        kept <- cohort[, cohort$Age > age]
        summary <- list(n = ncol(kept), table = data.frame(label = "é"))
        fit <- function() 1
        quit()
        stop("not reached")
        """,
        "utf-8",
    )
    folder = os.getcwd()  # noqa: PTH109
    made = pbm.r.source(script, ["kept", "summary", "fit"], inputs={"cohort": adata, "age": 80})
    assert list(made["kept"].obs_names) == list(adata.obs_names[adata.obs["Age"] > 80])
    assert made["summary"]["table"]["label"].tolist() == ["é"]
    assert made["fit"]()[0] == 1
    assert os.getcwd() == folder  # noqa: PTH109
    assert r.holds("!exists('kept', globalenv())")
    with pytest.raises(pbm.r.RError, match=r"did not make keep\. It made: age, cohort, fit, kept"):
        pbm.r.source(script, "keep", inputs={"cohort": adata, "age": 80})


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
        assert isinstance(ro.r("list(1)"), ro.ListVector)
    assert ro.conversion.get_conversion() is before

    wrapped = ro.r("identity")(pbm.r.from_anndata(adata))
    with (ro.default_converter + numpy2ri.converter).context() as theirs:
        np.testing.assert_array_equal(pbm.r.to_anndata(wrapped).X, adata.X)
        assert ro.conversion.get_conversion() is theirs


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
