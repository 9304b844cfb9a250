import subprocess

import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from tests.support import assert_matches, table


def test_equals_minfi(raw, golden):
    pbm.pp.noob(raw)
    assert_matches(raw, table(golden / "idat/expected/beta_noob.csv.gz"), atol=2e-7)
    assert provenance.normalisations(raw) == ["noob"]


def test_one_sample_is_corrected_as_in_a_batch(raw):
    alone = raw[3].copy()
    pbm.pp.noob(raw), pbm.pp.noob(alone)
    np.testing.assert_array_equal(alone.layers["meth"], raw.layers["meth"][[3]])


def test_works_after_filters(raw):
    filtered = pbm.pp.filter_probes(pbm.pp.pfilter(raw), cross_hybridising=False, snps=False)
    pbm.pp.noob(raw), pbm.pp.noob(filtered)
    # Only the mean signal α is taken from the probes that remain.
    np.testing.assert_allclose(filtered.X, raw[filtered.obs_names, filtered.var_names].X, atol=1e-3)


def test_a_missing_reading_stays_missing(raw):
    raw.layers["meth"][0, 5] = np.nan
    pbm.pp.noob(raw)
    assert np.argwhere(np.isnan(raw.X)).tolist() == [[0, 5]]


def test_real_27k_background_is_removed(data):
    adata = pbm.io.read_idat(data / "idat27k")
    before = np.nanmedian(adata.X)
    pbm.pp.noob(adata)
    assert np.nanmedian(adata.X) < 0.7 * before


def test_refuses_data_that_is_not_raw(raw):
    pbm.pp.dasen(raw)
    before = raw.X.copy()
    with pytest.raises(ValueError, match="been through dasen"):
        pbm.pp.noob(raw)
    provenance.update(raw, normalisations=[])
    with pytest.raises(ValueError, match="not whole numbers"):
        pbm.pp.noob(raw)
    np.testing.assert_array_equal(raw.X, before)


def test_names_what_it_lacks(raw):
    del raw.obsm["controls_red"]
    with pytest.raises(ValueError, match="dye_correction=False"):
        pbm.pp.noob(raw)
    raw.obsm["oob_red"][1] = 0
    with pytest.raises(ValueError, match=f"{raw.obs_names[1]} has no background"):
        pbm.pp.noob(raw, dye_correction=False)
    del raw.obsm["oob_red"]
    with pytest.raises(ValueError, match="out-of-band"):
        pbm.pp.noob(raw)


@pytest.mark.peers
def test_real_blood_equals_minfi(data, tmp_path):
    path = data / "robjects" / "FlowSorted.Blood.450k.sub.RData"
    script = """
        files <- commandArgs(TRUE)
        if (!requireNamespace("IlluminaHumanMethylation450kmanifest")) quit(status = 77)
        suppressMessages(library(minfi))
        corrected <- preprocessNoob(updateObject(get(load(files[1]))))
        write.csv(getBeta(corrected)[seq(1, nrow(corrected), 20), ], files[2])
    """
    command = ["Rscript", "-", path, tmp_path / "minfi.csv"]
    run = subprocess.run(command, input=script, text=True, capture_output=True)
    if run.returncode == 77:
        pytest.skip("needs minfi and its 450K manifest")
    assert run.returncode == 0, run.stderr
    adata = pbm.io.read_rds(path, manifest=data / "manifests" / "450k.csv.gz")
    pbm.pp.noob(adata)
    assert_matches(adata, table(tmp_path / "minfi.csv"), atol=2e-7)
