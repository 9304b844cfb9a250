"""`run` on several arrays, and its choice of normalisation."""

import shutil
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from benchmarks.sex_in_dasen import null_cohort
from pybrainmix._core import provenance
from pybrainmix._core.probes import on_chromosomes
from pybrainmix.cli import main
from pybrainmix.datasets._layout import write_manifest
from pybrainmix.workflow import arrays
from pybrainmix.workflow.analysis import Analysis
from pybrainmix.workflow.normalising import normalised

pytestmark = pytest.mark.usefixtures("_no_figures")


@pytest.fixture(scope="module")
def mixed(study, tmp_path_factory):
    """Null studies on two invented arrays, of which the newer has suffixes and other addresses."""
    folder = tmp_path_factory.mktemp("mixed")
    probes = study.manifest.probes.iloc[500:]
    moved = {name: probes[name] + 1 for name in ("address_a", "address_b")}
    newer = replace(study.manifest, probes=probes.assign(**moved).add_suffix("_TC21", axis=0))
    sheets = []
    for number, manifest in enumerate([study.manifest, newer]):
        part = pbm.datasets.simulate(16, manifest=manifest, regions={}, seed=number)
        slides = part.samples["slide"].str.replace("90", f"9{number}", n=1)
        names = pd.Index(slides + "_" + part.samples["position"])
        samples = part.samples.assign(slide=slides, donor=names).set_axis(names)
        replace(part, samples=samples).write_idat(folder / str(number))
        write_manifest(manifest, folder / f"manifest{number}.csv")
        sheets.append(pd.read_csv(folder / str(number) / "SampleSheet.csv"))
        (folder / str(number) / "SampleSheet.csv").unlink()
    pd.concat(sheets).sample(frac=1, random_state=0).to_csv(folder / "SampleSheet.csv", index=False)
    return folder


def command(name, folder, out, *options):
    manifests = [x for n in (0, 1) for x in ("--manifest", folder / f"manifest{n}.csv")]
    return main(list(map(str, [name, folder, *manifests, "--out", out, *options])))


BULK = "--variable", "diagnosis", "--model", "M1", "--resamples", 20


@pytest.mark.parametrize("where", ["--in-memory", "--out-of-core"])
def test_arrays_are_preprocessed_apart_and_tested_together(mixed, tmp_path, where):
    assert command("run", mixed, tmp_path, *BULK, where) == 0
    sheet, parts = pbm.io.read_sample_sheet(mixed / "SampleSheet.csv"), []
    for number in (0, 1):
        rows = sheet[sheet["slide"].astype(str).str.startswith(f"9{number}")]
        manifest = mixed / f"manifest{number}.csv"
        part = pbm.io.read_idat(mixed / str(number), sample_sheet=rows, manifest=manifest)
        parts.append(pbm.pp.pfilter(part))
        pbm.pp.adjusted_dasen(parts[-1])
    merged = pbm.pp.merge(parts, mask=False)
    expected = pbm.tl.differential(merged, "diagnosis", model="M1", technical="cohort")

    sites = pd.read_csv(tmp_path / "sites.csv.gz")
    assert list(sites["probe"]) == list(expected["probe"])
    np.testing.assert_allclose(sites["t"], expected["t"], atol=1e-3)
    checked = pd.read_csv(tmp_path / "qc.csv")
    assert checked["array"].value_counts().to_dict() == {"custom 1": 16, "custom 2": 16}
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "allowing for array in the bulk" in report


def test_run_goes_on_from_the_quality_control_of_several_arrays(mixed, tmp_path):
    assert command("qc", mixed, tmp_path / "qc") == 0
    checked = anndata.read_h5ad(tmp_path / "qc" / "data.h5ad")
    with pytest.warns(UserWarning, match="without proportions"):
        results = pbm.run(checked, "diagnosis", model="M1", resamples=20, out=tmp_path / "run")
    steps = {step.name: step.arguments for step in provenance.steps(results.adata)}
    assert steps["adjusted_dasen"]["groupby"] == "array"
    assert results.analysis.technical == ["array"]


def test_scans_without_a_manifest_and_a_manifest_without_scans(mixed, tmp_path, capsys):
    assert command("run", mixed, tmp_path, *BULK, "--manifest", mixed / "0" / "manifest.csv") == 1
    assert "Manifest 3 (custom) is needed by none" in capsys.readouterr().err
    shutil.copytree(mixed, tmp_path / "in")
    write_manifest(pbm.datasets.simulate(2, 300).manifest, tmp_path / "in" / "manifest1.csv")
    assert command("run", tmp_path / "in", tmp_path / "out", *BULK) == 1
    assert "give its manifest too" in capsys.readouterr().err


def test_the_array_gets_only_the_columns_that_it_needs():
    samples = {
        "array": np.repeat(["450K", "EPIC", "EPICv2"], 8),
        "slide": np.repeat(np.arange(6) + 9_000_000_000, 4),
        "bank": np.repeat(["a", "b", "b"], 8),
        "group": np.tile(["case", "control"], 12),
        "age": np.random.default_rng(0).normal(70, 5, 24),
    }
    adata = anndata.AnnData(obs=pd.DataFrame(samples).rename(index=str))
    provenance.record(adata, "merge", {})

    def technical(variable="group", **terms):
        return arrays.allowing_for_array(adata, Analysis(variable, model="M1", **terms)).technical

    assert technical(covariates=["age"]) == ["array"]
    assert technical(technical=["slide"]) == ["slide"]
    assert technical(by="array") == []
    assert technical(technical=["bank"]) == ["bank", "qc_array"]
    assert adata.obs.groupby(["bank", "qc_array"], observed=True).ngroups == 3
    del adata.obs["slide"]
    with pytest.raises(ValueError, match="bank cannot be told from that of the array"):
        technical("bank")


@pytest.mark.parametrize("method", ["funnorm", "Adjusted-Dasen", "BMIQ", "noob", "none"])
def test_normalize_gives_what_the_function_gives(study, run, method):
    raw = study.raw()[:12].copy()
    results = run(raw, normalize=method, model="M1", panel=study.panel).results
    expected, name = pbm.pp.pfilter(raw), method.lower().replace("-", "_")
    if name != "none":
        options = {"sex": "sex"} if name == "funnorm" else {}
        getattr(pbm.pp, name)(expected, **options)
    np.testing.assert_allclose(results.adata.X, expected.X, atol=1e-6)
    assert provenance.normalisations(results.adata) == provenance.normalisations(expected)


def test_plain_dasen_is_for_one_sex(study, run):
    raw, options = study.raw()[:24].copy(), {"model": "M1", "panel": study.panel}
    women = run(raw[raw.obs["sex"] == "F"].copy(), **options).results
    assert provenance.normalisations(women.adata) == ["dasen"]
    both = run(raw, normalize="dasen", **options).results
    assert provenance.normalisations(both.adata) == ["dasen"]
    assert any("plain dasen gives false hits" in warning for warning in both.warnings)
    with pytest.raises(ValueError, match="Did you mean 'funnorm'"):
        run(raw, normalize="funorm")


def test_sample_that_cannot_be_normalised_is_left_out(study, run):
    adata = study.betas()[:12].copy()
    adata.X[3] = np.clip(adata.X[3], 0.3, 0.6)
    results = run(adata, normalize="bmiq", model="M1", panel=study.panel, skip_checks="sex").results
    assert results.left_out == {adata.obs_names[3]: "the normalisation could not be fitted"}


def test_the_default_keeps_sex_from_shifting_real_autosomes(data):
    manifest = data / "manifests" / "450k.csv.gz"
    real = pbm.io.read_rds(data / "downloads" / "flowSorted.RData", manifest=manifest)
    raw = null_cohort(real, 600, np.random.default_rng(100))
    hits = {}
    for method in (None, "dasen"):
        adata, _ = normalised(raw.copy(), method, "native", None)
        adata = adata[:, ~on_chromosomes(adata.var, "X", "Y")].copy()
        hits[method] = (
            pbm.tl.differential(adata, "sex", model="M3", method="ols")["fdr"] < 0.05
        ).sum()
    assert hits[None] <= 2
    assert hits["dasen"] > 20
