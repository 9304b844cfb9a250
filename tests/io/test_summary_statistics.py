import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pybrainmix as pbm
from pybrainmix.workflow.outputs import write_csv

DF = 14.3


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    se, t = rng.uniform(0.006, 0.02, 300), np.r_[rng.standard_t(DF, 299), 1e5]
    columns = {"estimate": t * se, "se": se, "t": t, "p": 2 * stats.t.sf(abs(t), DF)}
    return pd.DataFrame(columns, [f"cg{i:08d}" for i in range(300)])


def limma(truth):
    columns = {"logFC": truth["estimate"], "AveExpr": np.linspace(-4, 4, 300), "t": truth["t"]}
    return pd.DataFrame(columns | {"P.Value": truth["p"], "adj.P.Val": 1.0, "B": -3.0})


def meffil(truth):
    names = {"p": "p.value", "t": "t.statistic", "estimate": "coefficient", "se": "coefficient.se"}
    return truth.rename(columns=names).assign(n=12, chromosome="chr1", position=range(1, 301))


@pytest.mark.parametrize("layout", [limma, meffil])
@pytest.mark.parametrize(
    "options", [{}, {"sep": "\t", "index_label": False}, {"sep": ";", "decimal": ","}]
)
def test_standard_errors_and_df_are_recovered(truth, layout, options, tmp_path):
    layout(truth).to_csv(tmp_path / "sites.csv.gz", **options)
    read = pbm.io.read_summary_statistics(tmp_path / "sites.csv.gz")
    assert read["probe"].tolist() == truth.index.tolist()
    np.testing.assert_allclose(read[["estimate", "se", "p_value"]], truth[["estimate", "se", "p"]])
    np.testing.assert_allclose(read["df"], DF)
    assert read.attrs == ({"scale": "m"} if layout is limma else {})


@pytest.mark.parametrize("layout", [limma, meffil])
def test_tables_in_memory_are_pooled_under_their_own_names(truth, layout):
    np.testing.assert_allclose(pbm.tl.meta_analyze([layout(truth)])["p_value"], truth["p"], 1e-5)


def test_metal_keeps_its_p_values_in_spite_of_rounding(truth, tmp_path):
    effect, se = truth["estimate"][:-1] / 30, truth["se"][:-1] / 30
    p = 2 * stats.norm.sf(abs(effect / se))
    columns = {"Allele1": "a", "Effect": effect.round(4), "StdErr": se.round(4), "P-value": p}
    pd.DataFrame(columns).to_csv(tmp_path / "META1.TBL", sep="\t", index_label="MarkerName")
    read = pbm.io.read_summary_statistics(tmp_path / "META1.TBL", n=500)
    assert "df" not in read
    pooled = pbm.tl.meta_analyze([read])
    np.testing.assert_allclose(pooled["p_value"][p < 0.05], p[p < 0.05])
    assert set(pooled["n"]) == {500}


def test_our_own_files_come_back_with_their_record(tmp_path):
    columns = {"probe": ["cg1"], "cell_type": "+NeuN", "estimate": 0.1, "se": 0.02, "df": 9}
    record = {"model": "M2", "scale": "beta", "genome_build": "hg38"}
    write_csv(pd.DataFrame(columns | record), tmp_path / "sites.csv.gz")
    read = pbm.io.read_summary_statistics(tmp_path / "sites.csv.gz")
    assert read.attrs == record
    assert read.iloc[0].to_dict() == columns | {"probe": "cg1"}


def test_unusual_columns_can_be_named(tmp_path):
    (tmp_path / "x.csv").write_text("Braak stage\n\nlocus,b_ad,se_ad\nHOXA3,0.5,0.125\n")
    names = {"probe": "locus", "estimate": "b_ad", "se": "se_ad"}
    read = pbm.io.read_summary_statistics(tmp_path / "x.csv", columns=names)
    assert read.iloc[0].tolist() == ["HOXA3", 0.5, 0.125]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MarkerName,Weight,Zscore,P-value\ncg1,100,2,0.05\n", "SCHEME STDERR"),
        ("cpg,beta,se\n", "a header but no results"),
        ("cpg,beta,se\ncg1,0.1,small\n", "'small', in column 'se' and the row of cg1"),
        ("cpg,beta,p\ncg1,0.1,-7\n", "no logarithms"),
        ("cpg,beta,se,se\ncg1,0.1,1,2\n", "several columns 'se'"),
        ("gene,beta,se\nHOXA3,0.1,1\n", "no column of probes"),
        ("cpg,beta,se,model\ncg1,0.1,1,M1\ncg1,0.1,1,M3\n", "rows of the model M1, M3"),
    ],
)
def test_tables_that_cannot_be_read(text, message, tmp_path):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        pbm.io.read_summary_statistics(tmp_path / "x.csv")


def test_p_values_of_another_test_are_not_used(truth):
    with pytest.warns(UserWarning, match="do not follow"):
        pooled = pbm.tl.meta_analyze([limma(truth).assign(**{"P.Value": truth["p"] ** 8})])
    assert "df" not in pooled
