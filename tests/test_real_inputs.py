"""The main job on real input."""

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from benchmarks import studies
from benchmarks.error_rates import site_rates
from pybrainmix.cli import main
from tests.support import assert_matches, table

FILES = {
    "melon_dasen": "robjects/melon.rda",
    "blood_dasen": "robjects/FlowSorted.Blood.450k.sub.RData",
    "flowSorted_dasen_by_type": "downloads/flowSorted.RData",
}


@pytest.fixture
def manifest(data):
    return data / "manifests" / "450k.csv.gz"


@pytest.mark.parametrize("case", FILES)
def test_dasen_gives_the_betas_of_r(data, answers, manifest, engine, case):
    adata = pbm.io.read_rds(data / FILES[case], manifest=manifest)
    pbm.pp.dasen(adata, groupby="CellType" if "by_type" in case else None, engine=engine)
    assert_matches(adata, table(answers / "real" / f"{case}.csv.gz"), atol=5e-5)
    whole = table(answers / "real" / "column_means.csv").loc[case].set_index("sample")
    assert set(whole["n_probes"]) == {adata.n_vars}
    np.testing.assert_allclose(
        adata.to_df().astype(float).mean(axis=1)[whole.index], whole["mean"], atol=1e-6
    )


@pytest.mark.filterwarnings("ignore:As few as")
@pytest.mark.parametrize("case", ["melon_dasen", "blood_dasen"])
def test_after_pfilter(data, manifest, engine, case):
    raw = pbm.io.read_rds(data / FILES[case], manifest=manifest)
    adata, native = (pbm.pp.pfilter(raw, engine=each) for each in (engine, "native"))
    pbm.pp.dasen(adata, engine=engine)
    pbm.pp.dasen(native)
    assert 0.9 * raw.n_vars < adata.n_vars == native.n_vars < raw.n_vars
    assert_matches(adata, native.to_df().T, atol=5e-5)
    if case == "blood_dasen":
        pbm.tl.deconvolve(adata, "blood")
        assert set(adata.obsm["proportions"].idxmax(axis=1)) == {"Gran"}
        assert adata.obs["cetygo"].max() < 0.1


def test_m1_fails_and_m2_holds_in_mixed_cortex(data):
    made = (studies.real_mixtures(data, s, normalised=True, error=0, affected=0) for s in range(30))
    found = site_rates(made)
    assert found["M1"] > 0.8
    assert found["M2"] == pytest.approx(0.05, abs=0.015)


def test_braak_stage_from_r_files(data, manifest, tmp_path, capsys):
    arguments = [data / "downloads/betasChr22_df.rda", "--manifest", manifest, "--out", tmp_path]
    arguments += ["--sample-sheet", data / "downloads/pheno_df.rda", "--variable", "stage"]
    assert main(["run", *map(str, arguments)]) == 1
    assert "Fewer than 5" in capsys.readouterr().err
    assert main(["run", *map(str, arguments), "--model", "M1"]) == 0
    regions = pd.read_csv(tmp_path / "regions.csv")
    described = regions[["cell_type", "contrast", "chrom", "genome_build"]].drop_duplicates()
    assert described.to_numpy().tolist() == [["bulk", "stage", "chr22", "hg19"]]
    assert regions["fwer"].between(1 / 1001, 1).all()
    assert regions["n_probes"].max() >= 5


def test_idat_files_to_regions_on_the_whole_450k_layout(manifest, tmp_path):
    study = pbm.datasets.simulate(48, manifest=manifest, panel="brain-1-anova", seed=7)
    study.write_idat(tmp_path / "idats")
    arguments = [tmp_path / "idats", "--manifest", manifest, "--out", tmp_path / "out"]
    arguments += ["--variable", "diagnosis", "--covariates", "age,sex"]
    assert main(["run", *map(str, arguments)]) == 0
    neurons = table(tmp_path / "out/proportions.csv")["NeuNPos"]
    np.testing.assert_allclose(neurons, study.proportions["NeuNPos"], atol=0.02)
    matched, n_false = study.recovery(pd.read_csv(tmp_path / "out/regions.csv"))
    assert matched.loc[matched["cell_type"] == "neuron", "fwer"].notna().mean() >= 0.9
    assert n_false == 0
