"""The designs that analysts write, against R's lm and limma."""

import logging
import subprocess

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad

import pybrainmix as pbm
from benchmarks import studies
from pybrainmix._stats.model.basis import Groups
from pybrainmix._stats.model.design import Design

IN_R = """
library(limma)
d <- read.csv("samples.csv"); y <- t(as.matrix(read.csv("betas.csv")))
d$dx <- factor(d$dx, c("control", "AD", "MCI")); d$age2 <- (d$age - mean(d$age))^2
d$old <- as.numeric(d$dx == "AD")
t_of <- function(fit, k) fit$coefficients[, k] / fit$stdev.unscaled[, k] / fit$sigma
fitted <- function(formula, values = y, rows = TRUE) {
  lmFit(values[, rows], model.matrix(formula, d[rows, ]))
}
overall <- function(small, large) apply(y, 1, function(v) {
  anova(lm(v ~ 0 + model.matrix(small, d)), lm(v ~ 0 + model.matrix(large, d)))[2, "Pr(>F)"]
})
means <- fitted(~ 0 + dx + age)
chosen <- contrasts.fit(means, makeContrasts(
  dxAD - dxMCI, (dxAD + dxMCI) / 2 - dxcontrol, levels = means$design
))
d$male <- as.numeric(d$sex == "M")
write.csv(data.frame(
  interaction = t_of(fitted(~ dx * sex), "dxMCI:sexM"),
  beside_interaction = t_of(fitted(~ dx * sex), "dxMCI"),
  beside_slopes = t_of(fitted(~ dx * I(age - mean(age))), "dxMCI"),
  slopes = t_of(fitted(~ age * sex), "age:sexM"),
  square = t_of(fitted(~ age + age2), "age2"),
  beside_square = t_of(fitted(~ dx + age + age2), "dxMCI"),
  difference = t_of(chosen, 1), mean_of_two = t_of(chosen, 2),
  m_values = t_of(fitted(~ dx + neuron, log2(y / (1 - y))), "dxMCI"),
  stratum = t_of(fitted(~ dx + age, rows = d$sex == "M"), "dxMCI"),
  dropped = t_of(fitted(~ dx + pmi, rows = !is.na(d$pmi)), "dxMCI"),
  table = t_of(fitted(~ dx + neuron + other), "dxMCI"),
  typed_interaction = t_of(fitted(~ 0 + neuron + glia + (neuron + glia):(old * male)), 8),
  overall = overall(~ age, ~ dx + age),
  overall_in_glia = overall(~ 0 + neuron + glia + neuron:I(dx == "AD") + neuron:I(dx == "MCI"),
                            ~ neuron * dx)
), "answers.csv")
"""


@pytest.fixture
def adata():
    rng, n = np.random.default_rng(0), 60
    obs = pd.DataFrame(
        {
            "dx": np.tile(["AD", "MCI", "control"], n // 3),
            "sex": rng.choice(["F", "M"], n),
            "age": rng.uniform(60, 95, n).round(1),
            "pmi": np.where(np.arange(n) % 9, rng.uniform(2, 40, n), np.nan),
        },
        [f"s{i}" for i in range(n)],
    )
    obs["old"] = obs["dx"] == "AD"
    neuron = pd.Series(rng.uniform(0.2, 0.7, n), obs.index)
    tables = {
        "proportions": pd.DataFrame({"neuron": neuron, "glia": 1 - neuron}),
        "best_estimates": pd.DataFrame({"neuron": neuron, "other": rng.random(n)}),
    }
    var = pd.DataFrame({"chrom": "chr1", "pos": 100 * np.arange(1, 41)}).rename(index=str)
    return AnnData(rng.uniform(0.3, 0.7, (n, 40)).astype(np.float32), obs, var, obsm=tables)


def ols(adata, variable, model="M1", **design):
    return pbm.tl.fit(adata, variable, model=model, method="ols", **design)


CHOSEN = {"covariates": "age", "contrasts": ["AD - MCI", "(AD + MCI)/2 - control"]}
DESIGNS = {
    "interaction": ("dx:sex", {}),
    "beside_interaction": ("dx", {"covariates": ["dx:sex"]}),
    "beside_slopes": ("dx", {"covariates": ["dx:age"]}),
    "slopes": ("age:sex", {"covariates": ["sex"]}),
    "square": ("age^2", {"covariates": ["age"]}),
    "beside_square": ("dx", {"covariates": ["age", "age^2"]}),
    "difference": ("dx", CHOSEN | {"contrasts": "ad-mci"}),
    "mean_of_two": ("dx", CHOSEN),
    "m_values": ("dx", {"scale": "m", "model": "M3"}),
    "stratum": ("dx", {"covariates": "age", "by": "sex"}),
    "dropped": ("dx", {"covariates": "pmi", "missing": "drop"}),
    "table": ("dx", {"covariates": "best_estimates"}),
    "typed_interaction": ("old:sex", {"model": "M2"}),
}


@pytest.mark.r
def test_every_design_equals_r(adata, tmp_path):
    samples = adata.obs.join(adata.obsm["proportions"]).join(adata.obsm["best_estimates"]["other"])
    samples.to_csv(tmp_path / "samples.csv")
    adata.to_df().astype(float).to_csv(tmp_path / "betas.csv", index=False)
    (tmp_path / "fit.R").write_text(IN_R)
    subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, check=True)
    expected = pd.read_csv(tmp_path / "answers.csv")
    for name, (variable, design) in DESIGNS.items():
        last = ols(adata, variable, **design).sites().tail(adata.n_vars)
        np.testing.assert_allclose(last["t"], expected[name], atol=1e-7, err_msg=name)
    for name, design in (("overall", CHOSEN), ("overall_in_glia", {"model": "M2"})):
        last = ols(adata, "dx", **design).sites().tail(adata.n_vars)
        np.testing.assert_allclose(last["p_overall"], expected[name], rtol=1e-6)


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("method", ["regions", "bumphunter"])
def test_every_design_finds_a_region_with_its_sites_effect(adata, name, method):
    variable, design = DESIGNS[name]
    tested = ols(adata, variable, **design).design.iloc[:, -1].reindex(adata.obs_names).fillna(0)
    if "contrasts" in design:
        tested = 1.0 * (adata.obs["dx"] == "AD")
    adata.X = 0.3 + adata.X / 20
    adata.X[:, 10:16] += 0.2 * (tested / tested.max()).to_numpy(np.float32)[:, None]
    fit = ols(adata, variable, **design)
    regions, sites = getattr(fit, method)(n_resamples=99), fit.sites()
    top = regions.loc[regions["area"].idxmax()]
    keys = [key for key in ("stratum", "cell_type", "contrast") if key in sites]
    own = sites[
        (sites[keys] == top[keys]).all(axis=1) & sites["pos"].between(*top[["start", "end"]])
    ]
    assert 1000 <= top["start"] < top["end"] <= 1700
    assert top["fwer"] <= 0.05
    assert top["estimate"] == pytest.approx(own["estimate"].mean(), rel=1e-4)


def test_a_region_in_a_level_that_no_contrast_involves_is_not_reported(adata):
    adata.X[adata.obs["dx"] == "control", 10:16] += 0.3
    chosen, every = (
        ols(adata, "dx", contrasts=c).regions(n_resamples=99) for c in ("AD - MCI", ())
    )
    assert (chosen["fwer"] > 0.05).all()
    assert every["fwer"].min() == 0.01


def test_a_columns_name_is_just_that_column(adata):
    expected = ols(adata, "age").sites()["t"]
    for name in ("dx:sex", "age^2", "__import__('os').abort()", "a + b"):
        adata.obs[name] = adata.obs["age"]
        pd.testing.assert_series_equal(ols(adata, name).sites()["t"], expected)
    assert ols(adata, "a + b:sex").design.columns[-1] == "a + b:sex [a + b : M vs F]"


def test_levels_may_hold_dashes(adata):
    adata.obs["stage"] = adata.obs["dx"].map({"AD": "V-VI", "MCI": "III-IV", "control": "0-II"})
    ours, expected = (
        ols(adata, "stage", contrasts="V-VI - III-IV"),
        ols(adata, "dx", contrasts="AD - MCI"),
    )
    assert set(ours.sites()["contrast"]) == {"V-VI vs III-IV"}
    np.testing.assert_allclose(ours.sites()["t"], expected.sites()["t"])


@pytest.mark.parametrize(
    ("variable", "design", "message"),
    [
        ("dx:Sex", {}, "'Sex'. Did you mean 'sex'"),
        ("dx:dx", {}, "'dx:dx' names a column twice"),
        ("sex^2", {}, "'sex' holds groups"),
        ("sex", {"covariates": "dx:old"}, "old follows from dx"),
        ("old:ward", {}, "old:ward follows from .*ward"),
        ("dx", {"contrasts": "AD - PD"}, "'AD - PD' does not compare levels of dx"),
        ("dx", {"contrasts": "(AD + MCI)/3 - control"}, "does not compare"),
        ("age", {"contrasts": "AD - MCI"}, "age has none"),
        ("dx", {"scale": "m", "model": "M2"}, "M2 cannot test M-values"),
        ("dx", {"covariates": "pmi"}, "'pmi' has no value for s0, s9.*missing='drop'"),
        ("dx", {"by": "old"}, "Where old is True: Column 'dx' is AD for every sample"),
        ("dx", {"by": "sex", "covariates": "age:sex"}, "sex stands in the model"),
    ],
)
def test_a_design_that_cannot_be_fitted_names_the_term(adata, variable, design, message):
    adata.obs["ward"] = adata.obs["old"] & (adata.obs["sex"] == "M")
    with pytest.raises(ValueError, match=message):
        ols(adata, variable, **design)


def test_dropped_samples_are_named(adata, caplog):
    with caplog.at_level(logging.WARNING, "pybrainmix"):
        fit = ols(adata, "dx", covariates="pmi", missing="drop")
    assert "lack of pmi: s0, s9, s18" in caplog.text
    assert fit.sites().attrs["dropped"] == list(adata.obs_names[::9])


def test_proportions_that_sum_to_one_are_covariates_too(adata):
    adata.obsm["shares"] = adata.obsm["proportions"].to_numpy(np.float32)
    ours, expected = ols(adata, "dx", covariates="shares"), ols(adata, "dx", "M3")
    np.testing.assert_allclose(ours.sites()["t"], expected.sites()["t"], atol=1e-5)


@pytest.mark.parametrize(
    ("values", "n_columns"),
    [
        (203_141_320_000 + np.arange(60) // 8, 7),
        (203_141_320_000.0 + np.arange(60) // 2, 29),
        (1 + np.arange(60) // 12, 4),
        (np.arange(60) // 12 + 0.5, 1),
        (2_000_000 + np.arange(60) ** 2, 1),
    ],
)
def test_technical_identifiers_are_groups_whatever_their_name(adata, values, n_columns):
    adata.obs["run"] = values
    assert ols(adata, "age", technical="run").design.shape[1] == 2 + n_columns


@pytest.mark.parametrize("labels", [("control", "case"), ("Healthy", "AD"), ("stage2", "stage10")])
def test_saving_does_not_turn_an_effect_round(adata, tmp_path, labels):
    adata.obs["group"] = np.where(adata.obs["old"], labels[1], labels[0])
    before = ols(adata, "group").sites()
    adata.write_h5ad(tmp_path / "saved.h5ad")
    assert set(before["contrast"]) == {f"{labels[1]} vs {labels[0]}"}
    pd.testing.assert_frame_equal(
        ols(read_h5ad(tmp_path / "saved.h5ad"), "group").sites().filter(["contrast", "t"]),
        before.filter(["contrast", "t"]),
    )


@pytest.mark.parametrize("missing", [0, 0.05, 0.6])
@pytest.mark.parametrize("ratio", [np.inf, 2.0])
def test_absorbed_groups_equal_their_columns(missing, ratio):
    rng, codes = np.random.default_rng(0), np.arange(60) // 5
    shares = rng.uniform(0.2, 0.7, (60, 1))
    x, z = rng.normal(size=(2, 60, 1))
    design = Design(np.hstack([shares, 1 - shares]), x, z, z, True, np.eye(1))
    design = design._replace(groups=Groups(codes, ratio), random=rng.normal(size=(60, 2)))
    values = np.where(rng.random((60, 50)) < missing, np.nan, rng.normal(size=(60, 50)))
    values[:5, 0] = np.nan
    absorbed, written = (each.solver().fit(values) for each in (design, design.written_out()))
    for ours, expected in zip(absorbed, written, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("block", [None, "donor"])
def test_many_slides_give_the_same_tables_absorbed_or_not(monkeypatch, block):
    adata = studies.simulated(96, 2, 0, batches=1, n_probes=2000, repeats=2 if block else 1)
    adata.obs["slide"] = (np.arange(96) + 1) % 96 // 8
    adata.var["chrom"], adata.var["pos"] = "chr1", 200 * np.arange(1, 2001)
    fits = [pbm.tl.fit(adata, "group", covariates="age", technical="slide", block=block)]
    monkeypatch.setattr("pybrainmix.tl._model.design._MOST_WRITTEN_OUT", 99)
    fits.append(pbm.tl.fit(adata, "group", covariates="age", technical="slide", block=block))
    for ask in (
        lambda f: f.design,
        lambda f: f.sites(),
        lambda f: f.regions(n_resamples=20).head(20),
        lambda f: f.calibrate(n_resamples=2),
    ):
        pd.testing.assert_frame_equal(*map(ask, fits), rtol=2e-3, atol=1e-3)
    adata.obs["side"] = adata.obs["slide"] % 2
    monkeypatch.undo()
    with pytest.raises(ValueError, match=r"side in glia follows from .*slide"):
        pbm.tl.fit(adata, "side", technical="slide")
