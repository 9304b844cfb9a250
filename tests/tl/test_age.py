import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pybrainmix as pbm
from pybrainmix._robjects.files import read_objects
from tests.pl.drawn import notes
from tests.support import as_adata

AGES = np.linspace(2, 95, 40)


def weights(data, clock):
    if clock == "cortical":
        table = pd.read_csv(data / "downloads" / "DNAmClockCortical.csv", index_col=0)
        return 0.577682570446177, table["CoefficientTraining"]
    (table,) = read_objects(data / "downloads" / "coefHorvath.rda").values()
    return 0.695507258, table.set_index("CpGmarker")["CoefficientTraining"][1:]


def aged(data, ages, clock="cortical", noise=0.0):
    """Return samples whose betas are moved along a clock's weights until it reads these ages."""
    intercept, w = weights(data, clock)
    target = np.where(ages < 20, np.log((ages + 1) / 21), (ages - 20) / 21)
    betas = np.random.default_rng(0).normal(0.5, noise, (len(w), len(ages)))
    betas += np.outer(np.sign(w) / w.abs().sum(), target - intercept - 0.5 * w.sum())
    names = [f"s{i}" for i in range(len(ages))]
    return as_adata(pd.DataFrame(betas, w.index, names)[::-1], pd.DataFrame({"Age": ages}, names))


@pytest.mark.parametrize("clock", ["cortical", "horvath"])
def test_a_clock_reads_children_and_adults(data, clock, tmp_path):
    adata = aged(data, AGES, clock)
    adata.var_names += "_TC21"
    adata.var["older_name"] = None
    pbm.tl.predict_age(adata, clock)
    del adata.var["older_name"]
    adata.write_h5ad(tmp_path / "aged.h5ad")
    written = anndata.read_h5ad(tmp_path / "aged.h5ad").obs
    np.testing.assert_allclose(written[f"age_{clock}"], AGES, atol=1e-3)
    assert not written[f"age_{clock}_missing"].any()


def test_missing_probes_are_filled_reported_or_refused(data):
    adata = aged(data, AGES, "horvath")
    with pytest.raises(ValueError, match="missing at least 71 of the horvath clock's 353 probes"):
        pbm.tl.predict_age(short := adata[:, 71:].copy(), "horvath")
    assert list(short.obs) == ["Age"]

    (table,) = read_objects(data / "downloads" / "coefHorvath.rda").values()
    filled, gappy = adata.copy(), adata[:, 19:].copy()
    filled.X[:, :19] = table.set_index("CpGmarker")["medianByCpG"][adata.var_names[:19]]
    filled.X[20, 19:40] = np.delete(adata.X, [3, 20], axis=0)[:, 19:40].mean(axis=0)
    gappy.X[3, :100] = gappy.X[20, :21] = np.nan
    pbm.tl.predict_age(filled, "horvath")
    with pytest.warns(UserWarning, match="19 of the|no age: s3") as said:
        pbm.tl.predict_age(gappy, "horvath")
    assert len(said) == 2
    expected = filled.obs["age_horvath"].where(filled.obs_names != "s3")
    np.testing.assert_allclose(gappy.obs["age_horvath"], expected, atol=1e-3)
    assert list(gappy.obs["age_horvath_missing"][["s0", "s3", "s20"]]) == [19, 119, 40]


def test_acceleration_is_an_outcome_without_proportions(data):
    case = np.arange(len(AGES)) % 2
    adata = aged(data, 10 + 0.8 * AGES + 6 * case, noise=0.005)
    adata.obs["Age"] = [*AGES[:-1].astype(str), "90+"]
    adata.obs["diagnosis"] = np.where(case, "case", "control")
    pbm.tl.predict_age(adata)
    (row,) = pbm.tl.associate(adata, "diagnosis", outcomes="age_cortical_acceleration").itertuples()
    assert (row.estimate, row.n) == pytest.approx((6, 39), abs=0.3)


def test_quality_control_flags_a_wrong_age_and_fails_no_one(data):
    adata = aged(data, 30 + 0.7 * AGES, noise=0.04)
    adata.obs["Age"] = AGES
    pbm.pp.qc(adata)
    assert adata.obs["qc_age_pass"].all()
    adata.obs.loc[["s5", "s35"], "Age"] = AGES[[35, 5]]
    pbm.pp.qc(adata)
    flagged = pbm.pp.qc_summary(adata).age_outliers
    assert list(flagged) == list(adata.obs_names[~adata.obs["qc_age_pass"]]) == ["s5", "s35"]
    assert "years younger than expected" in flagged["s5"]
    assert adata.obs["qc_pass"].all()
    assert notes(pbm.pl.age(adata, ax=Figure().add_subplot())) == ["s5", "s35"]


def test_quality_control_goes_on_without_the_clock(data, monkeypatch, tmp_path):
    adata = aged(data, AGES)
    pbm.pp.qc(short := adata[:, 100:].copy())
    assert "lacks at least 100" in pbm.pp.qc_summary(short).not_run["age"]
    monkeypatch.setenv("PYBRAINMIX_DATA", str(tmp_path))
    pbm.pp.qc(adata)
    assert "DNAmClockCortical.csv" in pbm.pp.qc_summary(adata).not_run["age"]


def test_real_arrays_give_the_ages_of_watermelon(data):
    adata = pbm.io.read_idat(data / "idat27k", manifest="27K")
    pbm.tl.predict_age(adata, "horvath")
    agep = [78.4342232, 101.1668029, 66.7817109]
    np.testing.assert_allclose(adata.obs["age_horvath"], agep, atol=1e-4)
