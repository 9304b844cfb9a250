"""read_rds on files that R's packages wrote. Nothing here needs R."""

import struct
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix._robjects.files import read_objects, read_values
from pybrainmix._robjects.sesame import from_sigdfs
from tests.support import assert_matches, table


@pytest.fixture
def read(golden):
    def read(name, **options):
        manifest = golden / "idat" / "raw" / "manifest.csv.gz"
        return pbm.io.read_rds(golden / "idat" / "robjects" / name, manifest=manifest, **options)

    return read


@pytest.fixture
def array_450k(data):
    return data / "manifests" / "450k.csv.gz"


def assert_same_means(adata, answers, case, *, atol, layer=None):
    expected = table(answers / "real" / "column_means.csv").loc[case].set_index("sample")
    ours = adata.to_df(layer).loc[expected.index].astype(float)
    assert (ours.notna().sum(axis=1) == expected["n_probes"] - expected["n_missing"]).all()
    np.testing.assert_allclose(ours.mean(axis=1), expected["mean"], rtol=0, atol=atol)


def test_extended_channels_equal_the_idat_files(read, raw):
    adata = read("RGChannelSetExtended.rds")
    pd.testing.assert_frame_equal(adata.var, raw.var)
    assert all(list(adata.obs[name]) == list(raw.obs[name]) for name in ("slide", "position"))
    for layer in (None, "meth", "unmeth", "detection_p", "beads"):
        pd.testing.assert_frame_equal(adata.to_df(layer), raw.to_df(layer))
    for key, readings in raw.obsm.items():
        np.testing.assert_array_equal(adata.obsm[key], readings)


@pytest.mark.parametrize("name", ["MethylSet", "RatioSet", "GenomicRatioSet"])
def test_betas_equal_minfi(read, golden, name, tmp_path):
    adata = read(f"{name}.rds")
    expected = table(golden / "idat" / "expected" / "beta_raw.csv.gz")
    assert_matches(adata, expected.filter(adata.var_names, axis=0), atol=1e-7)
    assert adata.n_vars == (2980 if name == "MethylSet" else 198)
    assert provenance.normalisations(adata) == []
    adata.write_h5ad(tmp_path / "data.h5ad")


def test_an_object_keeps_its_own_positions(golden, data):
    folder = golden / "idat" / "robjects"
    adata = pbm.io.read_rds(folder / "GenomicRatioSet.rds")
    rows = table(folder / "GenomicRatioSet_rows.csv")
    assert list(adata.var_names) == list(rows.index)
    assert (list(adata.var["chrom"]), list(adata.var["pos"])) == (list(rows.chr), list(rows.pos))
    info = provenance.info(pbm.io.read_rds(data / "robjects" / "GRset.rda"))
    assert (info["array"], info["genome_build"]) == ("450K", "hg19")


def test_phenotypes_beside_a_matrix_keep_their_types(read, golden, tmp_path):
    adata = read("betas_pheno.RData")
    assert_matches(adata, table(golden / "idat" / "robjects" / "betas.csv.gz"), atol=1e-7)
    adata.write_h5ad(tmp_path / "data.h5ad")
    obs = anndata.read_h5ad(tmp_path / "data.h5ad").obs
    assert list(obs["diagnosis"].cat.categories) == ["control", "case"]
    assert list(obs["region"].cat.categories) == ["CER", "PFC"]
    assert obs["braak"].cat.ordered
    assert obs["age"].tolist()[:3] == [77, 55, pd.NA]
    assert obs["passed"].tolist()[1:5] == [True, pd.NA, True, False]
    assert obs["note"].tolist()[2:5] == ["NA", "", "répété"]
    assert obs["collected"].iloc[0] == "2020-01-12"
    assert obs[["note", "collected"]].isna().sum().tolist() == [1, 1]


def test_phenotypes_from_another_file_join_by_name(data):
    folder = data / "downloads"
    adata = pbm.io.read_rds(folder / "betasChr22_df.rda", samples=folder / "pheno_df.rda")
    pheno = read_objects(folder / "pheno_df.rda")["pheno_df"].set_index("Sample")
    assert adata.shape == (20, 8552)
    np.testing.assert_array_equal(adata.obs["stage"], pheno["stage"][adata.obs_names])


def test_samples_without_phenotypes_are_named(read):
    names = read("RatioSet.rds").obs_names
    given = pd.DataFrame({"id": "X" + names[:0:-1], "dose": range(7, 0, -1)})
    with pytest.warns(UserWarning, match=f"no row for them: {names[0]}"):
        assert read("RatioSet.rds", samples=given).obs["dose"].tolist() == [*range(1, 8)]
    with pytest.raises(ValueError, match="not in the row names or any column"):
        read("RatioSet.rds", samples=pd.DataFrame({"dose": range(8)}))
    with pytest.raises(ValueError, match="more than one row"):
        read("RatioSet.rds", samples=pd.DataFrame({"id": names.repeat(2)}))


def test_phenotypes_from_a_sample_sheet(read, golden, raw):
    adata = read("betas_pheno.RData", samples=golden / "idat" / "raw" / "SampleSheet.csv")
    pd.testing.assert_series_equal(adata.obs["Age"], raw.obs["Age"])


def test_rows_named_na_are_dropped(data):
    path = data / "downloads" / "pfcdata.rda"
    assert list(pbm.io.read_rds(path).var_names) == list(
        read_objects(path)["pfcdata"].filter(regex="^c", axis=0).index
    )


def test_sesames_mask_and_controls():
    value = read_values(Path(__file__).parents[1] / "inputs/f-r-objects/sigdfs.rds")["sigdfs"]
    first, second = value.data
    columns = first.members()
    columns["mask"].data = np.array([0, 1, 0], np.int32)
    np.testing.assert_allclose(
        from_sigdfs(value, "x", None).X, [[0.1, np.nan, 0.9], [0.2, 0.6, 0.8]]
    )
    columns["Probe_ID"].data = np.array(["ctl_1", "cg00000102", "cg00000103"], object)
    alone = from_sigdfs(first, "cohort$S1", None)
    assert (list(alone.obs_names), list(alone.var_names)) == (["S1"], ["cg00000102", "cg00000103"])
    assert provenance.info(from_sigdfs(second, "S2", None))["array"] == "EPIC"
    with pytest.raises(ValueError, match="S1 and S2 hold different probes"):
        from_sigdfs(value, "x", None)


def test_methylumiset(data):
    adata = pbm.io.read_rds(data / "robjects" / "melon.rda")
    first = adata["6057825008_R01C01", "cg00000029"]
    kept = {name: first.layers[name].item() for name in ("meth", "unmeth", "detection_p", "beads")}
    assert kept == {"meth": 2926, "unmeth": 1326, "detection_p": 0, "beads": 9}
    assert first.var[["chrom", "pos", "design"]].to_numpy().tolist() == [["chr16", 53468112, "II"]]
    assert adata.obsm["snps"].shape == (12, 65)
    assert provenance.info(adata)["genome_build"] == "hg19"


def test_blood_gives_minfis_values(data, answers, array_450k):
    path = data / "robjects" / "FlowSorted.Blood.450k.sub.RData"
    adata = pbm.io.read_rds(path, manifest=array_450k)
    assert adata.obs["slide"].iloc[0] == "5684819001"
    assert_same_means(adata, answers, "blood_raw", atol=1e-7)
    assert_same_means(adata, answers, "blood_detection_p", atol=1e-6, layer="detection_p")


def test_real_channels_equal_their_methylset(data, array_450k):
    channels, signals = (
        pbm.io.read_rds(data / "robjects" / name, manifest=array_450k)
        for name in ("RGsetEx.sub.rda", "MsetEx.sub.rda")
    )
    for layer in ("meth", "unmeth"):
        assert_matches(channels, signals.to_df(layer).T, atol=0, layer=layer)


def test_methylumim(data):
    adata = pbm.io.read_rds(data / "robjects" / "example.methyTitration.rda", manifest="27K")
    first = adata["A1", "cg09234859"]
    assert (first.layers["meth"].item(), first.layers["unmeth"].item()) == (616, 12671)
    assert first.X.item() == pytest.approx(616 / (616 + 12671))
    assert "detection_p" in adata.layers
    assert set(adata.var["design"]) == {"I"}


def test_a_manifest_that_cannot_be_had(data, golden):
    with pytest.warns(UserWarning, match="pass manifest="):
        assert pbm.io.read_rds(data / "robjects" / "MsetEx.sub.rda").shape == (6, 600)
    with pytest.raises(OSError, match="PYBRAINMIX_DATA"):
        pbm.io.read_rds(data / "robjects" / "RGsetEx.sub.rda")
    with pytest.raises(ValueError, match="450K array, but the manifest is of 27K"):
        pbm.io.read_rds(data / "robjects" / "RGsetEx.sub.rda", manifest="27K")
    with pytest.raises(ValueError, match=r"SimA.*Pass its manifest"):
        pbm.io.read_rds(golden / "idat" / "robjects" / "RGChannelSetExtended.rds")


def test_several_candidates_are_listed(data):
    path = data / "downloads" / "HiBED_Libraries.rda"
    with pytest.raises(ValueError, match=r"Layer1 \(SummarizedExperiment\).*Layer2A.*name="):
        pbm.io.read_rds(path)
    with pytest.raises(ValueError, match="Did you mean"):
        pbm.io.read_rds(path, name="Library_Layer1")
    assert pbm.io.read_rds(path, name="HiBED_Libraries$Library_Layer1").n_obs == 3


def test_plain_values(data):
    models = read_objects(data / "downloads" / "modelBrainCoef.rda")["modelBrainCoef"]
    assert (models["IDOL"][2], models["ANOVA"][0].shape) == (None, (300, 3))


@pytest.mark.parametrize("name", ["RGChannelSetExtended.rds", "RatioSet.rds", "betas_pheno.RData"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.9999])
def test_a_file_cut_short_is_named(golden, tmp_path, name, kept):
    content = (golden / "idat" / "robjects" / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(ValueError, match=f"{name} (is cut short|cannot be read)"):
        pbm.io.read_rds(tmp_path / name)


@pytest.mark.parametrize("length", [-5, 2**31 - 1])
@pytest.mark.parametrize("kind", [14, 16, 19], ids=["double", "character", "list"])
def test_an_impossible_length_is_refused(tmp_path, kind, length):
    (tmp_path / "x.rds").write_bytes(b"X\n" + struct.pack(">5i", 2, 0, 0, kind, length))
    with pytest.raises(ValueError, match=r"x\.rds (is cut short|cannot be read)"):
        pbm.io.read_rds(tmp_path / "x.rds")


def test_another_kind_of_file_is_named(tmp_path):
    (tmp_path / "betas.rds").write_text("probe,a\ncg1,0.5\n")
    with pytest.raises(ValueError, match=r"betas.rds cannot be read as an R file.*saveRDS"):
        pbm.io.read_rds(tmp_path / "betas.rds")
