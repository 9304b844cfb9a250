import re
from collections import defaultdict
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix.workflow.report import findings, trust, write_report
from pybrainmix.workflow.report.tables import p_value
from tests.workflow.browser import in_browser
from tests.workflow.reports import Report, without_figures

ODD_NAMES = ["<b>x", "=1+1", r"$\a{$", "<img src=x>脳"]


@pytest.fixture(scope="module")
def study():
    return pbm.datasets.simulate(40, 4000, neurons=(0.55, 0.3))


@pytest.fixture(scope="module")
def full(study, tmp_path_factory):
    """A whole run, in which four samples with odd names are too dim."""
    adata = study.raw()
    adata.obs_names = [*ODD_NAMES, *adata.obs_names[4:]]
    adata.layers["meth"][:4] *= 0.05
    options = {"covariates": "age", "reference": "control", "panel": study.panel, "seed": 3}
    return Report(tmp_path_factory.mktemp("full"), adata, "diagnosis", **options)


@pytest.fixture
def run(study, tmp_path):
    def report(adata, variable="diagnosis", **options):
        return Report(
            tmp_path, adata, variable, **{"panel": study.panel, "resamples": 50} | options
        )

    return report


def test_it_opens_with_what_an_analyst_must_know(full):
    adata, sites, regions = full.results.adata, full.results.sites, full.results.regions
    topics = re.findall(r'id="finding-(\w+)"', full.html[: full.html.index("<img")])
    wanted = ["sites", "regions", "trust", "power", "samples", "panel", "composition", "inflation"]
    assert [topic for topic in topics if topic in wanted] == wanted
    assert "4 of 40 samples failed" in full.finding("samples")
    assert f"fits every sample. CETYGO has a median of {adata.obs['cetygo'].median():.3f}" in (
        full.finding("panel")
    )
    assert re.search(r"differs with diagnosis.*Neuron: −0\.2", full.finding("composition"))
    inflation = sites.attrs["inflation"]["case vs control"]["glia"]
    assert f"{inflation:.2f} in glia" in full.finding("inflation")
    changed = sites[sites["changed_in"] != ""].drop_duplicates("probe")
    assert f"{len(changed)} of {adata.n_vars:,} sites changed" in full.finding("sites")
    assert f"{(changed['changed_in'] == 'neuron').sum()} in neuron" in full.finding("cell-types")
    assert f"{(regions['fwer'] <= 0.05).sum()} regions changed" in full.finding("regions")
    listed = re.findall(r"cg\d+", full.text("top-sites", "</table>"))
    assert listed == list(
        changed.assign(p=changed[["p_shared", "p_joint"]].min(axis=1)).nsmallest(50, "p")["probe"]
    )
    assert f"{regions['start'].iloc[0]:,}" in full.text("top-regions", "</table>")


def test_a_change_whose_cell_type_cannot_be_told_is_still_reported(tmp_path, monkeypatch):
    monkeypatch.setattr("pybrainmix.workflow.report.figures.drawn", lambda _: defaultdict(list))
    study = pbm.datasets.simulate(24, 4000, neurons=(0.4, 0.4), regions={})
    adata = study.betas()
    middling = np.flatnonzero(abs(adata.X.mean(axis=0) - 0.5) < 0.2)[:30]
    adata.X[np.ix_(adata.obs["diagnosis"] == "case", middling)] += 0.04
    report = Report(tmp_path, adata, "diagnosis", panel=study.panel, resamples=20)
    untold = report.results.sites.query("changed_in == 'undetermined'")["probe"].nunique()
    assert untold > 0
    assert f"For {untold} the type cannot be told" in report.finding("cell-types")


def test_it_ends_with_methods_from_the_recorded_steps(full):
    steps = ["intensity under 500", "4 samples failed", "pfilter", "dasen", "panel simulated"]
    steps += ["diagnosis (against control)", "terms for age", "1,000 resamples (seed 3)"]
    steps += ["36 samples", "hg19", f"pybrainmix {pbm.__version__}", f"numpy {np.__version__}"]
    assert re.search(".*".join(map(re.escape, steps)), full.methods)
    paragraph, references = full.text("methods", "</p>"), full.text("references", "</div>")
    author_year = r"(?:\w+ et al\.|\w+ and \w+|Smyth) \d{4}"
    assert set(re.findall(author_year, paragraph)) == set(re.findall(author_year, references))
    assert "Genome Biology 14:R94" in references
    assert "minfi" not in paragraph


def test_in_a_browser_figures_load_and_names_stay_text(full, tmp_path):
    for page in in_browser([full.folder / "report.html"], tmp_path):
        assert len(page["images"]) == len(full.figures) >= 8
        assert all(f"{name}: low median intensity" in page["text"] for name in ODD_NAMES)


def test_it_is_small_and_heeds_no_matplotlib_settings(full, tmp_path):
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        write_report(full.results, tmp_path / "again.html")
        assert mpl.rcParams["font.size"] == 30
    assert (tmp_path / "again.html").read_text("utf-8") == full.html
    assert len(full.html) < 1_500_000


def test_a_broken_figure_costs_only_itself(full, tmp_path, monkeypatch):
    monkeypatch.setattr(pbm.pl, "qq", lambda *_, **__: 1 / 0)
    with pytest.warns(UserWarning, match="lacks the figure 'QQ plot"):
        write_report(full.results, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") == len(full.figures) - 1


def test_a_second_run_describes_its_own_test_and_the_earlier_losses(full, run):
    report = run(full.results.adata.copy(), "age")
    assert re.findall(r"effect of (\w+)", report.methods) == ["age"]
    assert report.methods.count("dasen") == 1
    assert "dropped before this run: <b>x, =1+1" in report.finding("samples")


def test_quality_control_alone(study, tmp_path):
    adata = study.raw()
    adata.layers["meth"][:12] *= 0.05
    report = Report(tmp_path, adata, None)
    assert "only flagged" in report.finding("samples")
    assert all(name in report.finding("samples") for name in adata.obs_names[:12])
    assert len(report.figures) == 6
    assert "dasen" not in report.methods


def test_bare_betas_under_m1(study, run):
    adata = study.betas()
    adata.var, adata.uns = adata.var[[]], {}
    report = run(adata, model="M1", panel=None)
    assert "No proportions were estimated" in report.finding("panel")
    assert "No regions were sought" in report.finding("regions")
    assert "are inflated" in report.finding("inflation")
    assert "Did not run: the data has no control probes" in report.text("checks", "</table>")


def test_m1_is_warned_of_composition(study, run):
    report = run(study.betas(), model="M1")
    assert re.match("check .* M1 does not adjust", report.finding("composition"))
    assert re.match("Treat .* caution: the mix of cell types differs", report.finding("trust"))


@pytest.mark.parametrize("model", ["M2", "M3"])
def test_a_number_without_any_effect(run, model):
    study = pbm.datasets.simulate(30, 4000, regions={})
    report = run(study.betas(), "age", model=model, panel=study.panel, technical=["slide"])
    assert "no clear difference with age" in report.finding("composition")
    assert "None of" in report.finding("sites")
    assert "No region shows a change" in report.finding("regions")
    assert "age (per unit)" in report.methods


def test_many_samples_levels_and_cell_types_with_odd_names(run):
    study = pbm.datasets.simulate(1500, 1000, n_cell_types=5, regions={"neuron": 1})
    adata = study.betas()
    adata.obs["<i>$x$"] = [*ODD_NAMES, *"abcdefghijk"] * 100
    adata.obsm["proportions"] = study.proportions.set_axis([*ODD_NAMES, "_e"], axis=1)
    report = run(adata, "<i>$x$", panel=None, resamples=20)
    assert "came with the input" in report.finding("panel")
    assert sum(title.startswith("Along the genome") for title in report.figures) == 5
    assert not re.search("<[bi]>|<img src", report.html)


def test_a_panel_that_does_not_fit(study, run):
    adata = study.betas()
    adata.X[7] = np.random.default_rng(0).random(adata.n_vars)
    adata.obs["pair"] = np.arange(40) // 2
    del adata.obs["sex"]
    report = run(adata, block="pair")
    assert re.search(f"does not fit 1 of 40.*{adata.obs_names[7]}", report.finding("panel"))
    assert "CETYGO exceeds" in report.finding("warnings")
    assert "samples of one pair as correlated" in report.methods


def test_an_empty_region_table(study, run):
    adata = study.betas()[:, :300].copy()
    adata.obsm["proportions"] = study.proportions
    adata.X[:] = 0.5
    report = run(adata, panel=None)
    assert report.results.regions.empty
    assert "No region shows a change" in report.finding("regions")


def test_out_of_core(study, tmp_path):
    pytest.importorskip("dask")
    study.write_idat(idats := tmp_path / "idats")
    options = {"manifest": idats / "manifest.csv", "panel": study.panel, "resamples": 50}
    results = pbm.run(idats, "diagnosis", out=tmp_path / "out", out_of_core=True, **options)
    assert not results.warnings
    assert results.adata.X.compute().shape == results.adata.shape
    assert results.fit.regions(n_resamples=50).equals(results.regions)
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count("<img") == 13


def test_real_cortex(data, run):
    adata = pbm.datasets.cortex_chr22(manifest=data / "manifests" / "450k.csv.gz")
    report = run(adata, "braak", model="M1", panel=None, covariates=["age", "sex"])
    assert "20 samples × 8,552 probes" in report.html
    assert "Along the genome in bulk" in report.figures


@pytest.mark.r
def test_methods_name_the_r_packages_that_ran(study, run):
    adata = pbm.pp.pfilter(study.raw())
    pbm.pp.dasen(adata, engine="r")
    methods = run(adata).methods
    assert re.search(r"dasen \(Pidsley et al. 2013\) in R with (limma|wateRmelon)", methods)
    assert re.search(r"\bR \d\.\d", methods)


@pytest.mark.parametrize(
    ("factor", "status", "words"),
    [
        (1.0, "ok", "about as chance predicts"),
        (1.094, "ok", "about as chance predicts"),
        (1.096, "check", "are somewhat inflated"),
        (1.194, "check", "are somewhat inflated"),
        (1.196, "check", "are inflated"),
        (1.2, "check", "are inflated"),
        (0.906, "ok", "about as chance predicts"),
        (0.904, "note", "are somewhat deflated"),
        (0.806, "note", "are somewhat deflated"),
        (0.804, "check", "are deflated"),
    ],
)
def test_the_words_for_inflation_follow_the_number_as_printed(factor, status, words):
    found = trust.inflation({"neuron": 1.0, "glia": factor, "untested": np.nan})
    assert (found.status, words in found.headline) == (status, True)
    assert f"{factor:.2f} in glia" in found.text
    assert found.headline.endswith("in glia.") == (status != "ok")
    verdict = trust.verdict([found], "")
    assert ("caution" in verdict.headline) == words.endswith("inflated")
    assert words in verdict.text


def test_it_says_what_effect_could_have_been_seen_and_what_was_not_checked(full):
    column = "detectable_effect_genome_wide"
    sizes = full.results.fit.detectable().set_index("cell_type")[column]
    said = f"{sizes['neuron']:#.2g} in neuron and {sizes['glia']:#.2g} in glia"
    assert said in full.finding("power")
    beyond = full.results.fit.detectable().assign(**{column: [0.5, np.inf]})
    found = trust.power(beyond, full.results.sites)
    assert "0.50 in neuron." in found.headline
    assert found.text.startswith("In glia, the samples are too few")
    # For a large pooled study, the textbook's formula holds: 1.96 + 0.84 standard errors.
    pooled = pd.DataFrame({"cell_type": ["bulk"], "p_value": 0.5, "se": 0.01})
    assert trust.detectable_from(pooled)[column].item() == pytest.approx(0.02802, rel=1e-3)
    assert "false-positive rate was not measured" in full.finding("trust")


def test_a_batch_that_goes_with_the_variable_and_a_tiny_group_are_doubts(study, tmp_path):
    adata = study.betas()
    is_case = (adata.obs["diagnosis"] == "case").to_numpy()
    adata.obs["Plate"] = np.where(is_case ^ (np.arange(40) % 10 == 0), "A", "B")
    adata.obs["stage"] = ["late"] * 3 + ["early"] * 37
    adata.X[adata.obs["Plate"] == "A"] *= 0.8

    def run(name, variable, **options):
        with without_figures():
            options |= {"model": "M1", "resamples": 20}
            return Report(tmp_path / name, adata, variable, **options)

    report = run("left out", "diagnosis")
    assert "diagnosis goes with Plate, which the model leaves out" in report.finding("trust")
    assert re.search(
        r"PC1 \(\d+% of the variance\) goes most with Plate", report.finding("drivers")
    )
    assert "finding-batches" not in run("fitted", "diagnosis", technical="Plate").html
    assert "the group late has only 3 samples" in run("tiny", "stage").finding("trust")


def test_a_sample_far_from_its_age_is_named(full):
    screened = full.results.screened.copy()
    summary = vars(pbm.pp.qc_summary(screened)) | {"age_outliers": {"<b>y": "recorded as 7"}}
    provenance.record(screened, "qc", {"summary": summary})
    found = findings.all_findings(replace(full.results, screened=screened), None, None)
    (age,) = (each for each in found if each.topic == "Age")
    assert (age.status, age.details) == ("check", ["<b>y: recorded as 7"])


def test_a_hits_figure_shows_its_own_betas(full):
    adata, probe = full.results.adata, re.search(r'href="#site-7">(cg\d+)', full.html)[1]
    figure = full.html.split('<figure id="site-7">')[1].split("</figure>")[0]
    assert probe in figure
    clouds = re.findall(r'd="((?:M[\d.]+ [\d.]+h0){5,})"', figure)
    for level, cloud in zip(["control", "case"], clouds, strict=True):
        down = np.array(re.findall(r" ([\d.]+)h0", cloud), float)
        betas = adata[adata.obs["diagnosis"] == level, probe].X.ravel()
        assert np.corrcoef(down, betas)[0, 1] < -0.999


def test_a_rate_is_printed_on_its_own_side_of_the_threshold():
    assert list(map(p_value, [0.0496, 0.05, 0.05004])) == ["0.0496", "0.05", "0.05004"]


def test_p_values_read_as_in_a_paper():
    values = pd.Series([0.5, 0.000999, 1.234e-12, 0, np.nan])
    assert list(map(p_value, values)) == ["0.5", "0.001", "1.2 × 10⁻¹²", "< 1.0 × 10⁻³⁰⁰", "–"]
