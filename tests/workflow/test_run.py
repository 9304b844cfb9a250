"""`pbm.run`, and each design through it."""

import inspect

import anndata
import numpy as np
import pandas as pd
import pytest
import typer

import pybrainmix as pbm
from pybrainmix.cli import main
from pybrainmix.cli.app import app


@pytest.fixture
def adata(study):
    adata = study.betas()
    pbm.tl.deconvolve(adata, study.panel)
    adata.obs["dx"] = np.resize(["AD", "control", "MCI"], adata.n_obs)
    adata.obs["region"] = np.repeat(["PFC", "STG"], adata.n_obs // 2)
    return adata


def assert_same_tests(ours, theirs):
    pd.testing.assert_frame_equal(ours, theirs, check_categorical=False, rtol=1e-5)


def test_every_flag_is_an_option_of_the_same_name():
    command = typer.main.get_command(app).commands["run"]
    flags = {each.opts[0].removeprefix("--").replace("-", "_") for each in command.params}
    assert flags - {"source"} == set(inspect.signature(pbm.run).parameters) - {"input"}


def test_an_anndata_is_not_changed_and_the_model_is_fitted_once(study, run, monkeypatch):
    raw, fits, fit = study.raw(), [], pbm.tl.fit
    monkeypatch.setattr(pbm.tl, "fit", lambda *a, **k: fits.append(fit(*a, **k)) or fits[-1])
    del raw.layers["detection_p"]  # Or else pfilter would make a copy.
    before = raw.copy()
    report = run(raw, panel=study.panel)
    results = report.results

    for name in (None, "meth"):
        pd.testing.assert_frame_equal(raw.to_df(name), before.to_df(name))
    pd.testing.assert_frame_equal(raw.obs, before.obs)
    pd.testing.assert_frame_equal(raw.var, before.var)
    assert list(raw.obsm) == list(before.obsm)
    assert raw.uns["pybrainmix"]["steps"] == before.uns["pybrainmix"]["steps"]
    assert fits == [results.fit]
    assert_same_tests(results.sites, results.fit.sites())
    np.testing.assert_array_equal(anndata.read_h5ad(report.folder / "data.h5ad").X, results.adata.X)
    assert len(pd.read_csv(report.folder / "regions.csv")) == len(results.regions)
    assert "48 samples × 4,000 probes" in repr(results)


@pytest.mark.usefixtures("_no_figures")
def test_from_python_messages_name_arguments_and_warnings_stay_warnings(adata, tmp_path):
    adata.var = adata.var[[]]
    with pytest.warns(UserWarning, match="Pass manifest="):
        assert pbm.run(adata, "diagnosis", out=tmp_path).regions is None
    with pytest.raises(FileExistsError, match="another out=, or pass force=True"):
        pbm.run(adata, "diagnosis", out=tmp_path)
    with pytest.raises(ValueError, match="With test_scale='m', pass model='M3'"):
        pbm.run(adata, "diagnosis", out=tmp_path, test_scale="m")


@pytest.mark.parametrize(
    ("variable", "options", "words"),
    [
        ("diagnosis:sex", {"covariates": ["age", "age^2"]}, "diagnosis:sex (an interaction)"),
        ("age^2", {"covariates": "age", "model": "M3"}, "age^2 (per unit)"),
        ("dx", {"contrasts": ["(AD + MCI)/2 - control"]}, "p, all levels"),
        ("diagnosis", {"covariates": "proportions", "model": "M1"}, "terms for proportions"),
    ],
)
def test_designs_give_what_fit_gives(adata, run, variable, options, words):
    report = run(adata, variable, **options)
    assert_same_tests(report.results.sites, pbm.tl.fit(adata, variable, **options).sites())
    assert words in report.html
    assert "Composition" in report.finding("composition")


def test_strata_contrasts_gaps_and_m_values_from_the_command_line(adata, tmp_path):
    adata.obs["pmi"] = np.r_[np.nan, np.random.default_rng(0).random(adata.n_obs - 1)]
    adata.write_h5ad(tmp_path / "in.h5ad")
    arguments = [
        "run",
        tmp_path / "in.h5ad",
        "--out",
        tmp_path,
        "--variable",
        "dx",
        "--by",
        "region",
    ]
    arguments += ["--contrasts", "AD - MCI,AD - control", "--covariates", "pmi", "--model", "m3"]
    arguments += ["--missing", "drop", "--test-scale", "m", "--resamples", 30]
    assert main(list(map(str, arguments))) == 0

    design = {"covariates": "pmi", "model": "M3", "contrasts": ["AD - MCI", "AD - control"]}
    expected = pbm.tl.fit(adata, "dx", **design, by="region", missing="drop", scale="m").sites()
    written = pd.read_csv(tmp_path / "sites.csv.gz")
    np.testing.assert_allclose(written[["t", "p_overall"]], expected[["t", "p_overall"]], atol=1e-4)
    assert set(pd.read_csv(tmp_path / "regions.csv")["stratum"]) == {"PFC", "STG"}
    assert pd.read_csv(tmp_path / "qc.csv")["qc_left_out"].dropna().tolist() == ["no value for pmi"]
    html = (tmp_path / "report.html").read_text("utf-8")
    for words in ("in STG (AD vs MCI)", "in M-value", "for each region", '<figure id="site-1">'):
        assert words in html
    assert "lacks the figure" not in html


@pytest.mark.filterwarnings("ignore:Under half", "ignore:CETYGO exceeds")
def test_best_estimates_are_computed_for_covariates(data, run):
    adata = pbm.datasets.cortex_markers()
    adata = anndata.concat([adata] * 3, index_unique="-")
    rng = np.random.default_rng(0)
    adata.X = (adata.X + rng.normal(0, 0.01, adata.shape)).clip(0, 1).astype(np.float32)
    adata.obs["braak"] = rng.integers(7, size=adata.n_obs)
    options = {"covariates": "best_estimates", "model": "M1"}
    results = run(adata, "braak", panel="brain-2-anova", **options).results
    pbm.tl.deconvolve(adata, "all")
    pd.testing.assert_frame_equal(
        results.adata.obsm["best_estimates"], adata.obsm["best_estimates"]
    )
    assert results.adata.obsm["proportions"].shape[1] == 4
    assert "best_estimates [SATB2Pos]" in results.fit.design
