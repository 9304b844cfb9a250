import anndata
import pandas as pd
import pytest

from pybrainmix.cli import main


@pytest.fixture
def workspace(golden):
    return golden / "idat" / "robjects" / "betas_pheno.RData"


def convert(*arguments):
    return main(["convert", *map(str, arguments)])


def test_from_r_through_a_table_to_h5ad(workspace, tmp_path):
    table, samples = tmp_path / "new" / "x.csv.gz", tmp_path / "new" / "x.samples.csv"
    assert convert(workspace, tmp_path / "direct.h5ad") == 0
    assert convert(workspace, table) == 0
    assert convert(table, tmp_path / "via.h5ad", "--sample-sheet", samples) == 0
    direct, via = (anndata.read_h5ad(tmp_path / f"{name}.h5ad") for name in ("direct", "via"))
    pd.testing.assert_frame_equal(via.to_df(), direct.to_df())
    assert list(via.obs["diagnosis"]) == list(direct.obs["diagnosis"])


@pytest.mark.r
@pytest.mark.usefixtures("bioconductor")
def test_from_h5ad_to_r(r, raw, tmp_path):
    raw.write_h5ad(tmp_path / "x.h5ad")
    cls = "RangedSummarizedExperiment"
    assert convert(tmp_path / "x.h5ad", tmp_path / "x.rds", "--class", cls) == 0
    check = "{ x <- readRDS(path); is(x, cls) && all(dim(x) == c(2980, 8)) }"
    assert r.holds(check, path=tmp_path / "x.rds", cls=cls)


def test_nothing_is_replaced_unasked(workspace, tmp_path, capsys):
    target = tmp_path / "x.h5ad"
    target.write_text("earlier")
    assert convert(workspace, target) == 1
    assert convert(target, target, "--force") == 1
    assert convert(workspace, tmp_path / "x.json") == 1
    assert target.read_text() == "earlier"
    errors = capsys.readouterr().err
    assert all(words in errors for words in ("--force", "replace the input", "Choose from: .h5ad"))
