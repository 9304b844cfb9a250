import pytest

import pybrainmix as pbm
from pybrainmix._robjects.files import read_objects


@pytest.fixture
def manifest(data):
    return data / "manifests" / "450k.csv.gz"


def test_sorted_cortex_has_both_types_of_each_donor(manifest):
    adata = pbm.datasets.sorted_cortex(manifest=manifest)
    assert adata.shape == (58, 10_000)
    assert adata.obs.groupby(["donor", "cell_type"]).size().tolist() == [1] * 58
    assert ((adata.obs["cell_type"] == "neuron") == adata.obs_names.str.endswith("_N")).all()
    assert {"meth", "unmeth"} <= set(adata.layers)
    assert {"design", "pos"} <= set(adata.var)


def test_the_chromosome_22_cortices_get_their_own_phenotypes(data, manifest, tmp_path):
    adata = pbm.datasets.cortex_chr22(manifest=manifest)
    table = read_objects(data / "downloads" / "pheno_df.rda")["pheno_df"].set_index("Sample")
    assert adata.shape == (20, 8552)
    assert adata.obs["braak"].tolist() == table.loc[adata.obs_names, "stage"].tolist()
    assert set(adata.obs["sex"]) == {"F", "M"}
    assert set(adata.var["chrom"]) == {"chr22"}
    adata.write_h5ad(tmp_path / "cortex.h5ad")
    assert "pos" not in pbm.datasets.cortex_chr22(manifest=None).var


@pytest.mark.usefixtures("data")
def test_the_published_panel_fits_the_marker_data():
    adata = pbm.datasets.cortex_markers()
    pbm.tl.deconvolve(adata, "brain-1-anova")
    assert adata.n_obs == 10
    assert adata.obs["cetygo"].max() < 0.1


def test_without_a_network_the_error_names_the_file_and_the_remedy(monkeypatch):
    monkeypatch.delenv("PYBRAINMIX_DATA")
    with pytest.raises(OSError, match=r"put pfcdata\.rda in a folder and set PYBRAINMIX_DATA"):
        pbm.datasets.cortex_markers()
