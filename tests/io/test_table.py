import gzip

import anndata
import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance

CLEAN = "ID_REF,s1,s2\ncg01,0.125,0.5\ncg02,,0.75\ncg03,1,0.25\n"
BETAS = pd.DataFrame(
    [[0.125, np.nan, 1], [0.5, 0.75, 0.25]], ["s1", "s2"], ["cg01", "cg02", "cg03"]
)


@pytest.fixture(autouse=True, params=["by cell", "by column"])
def route(request, monkeypatch):
    """Long tables are read by their columns where they allow it, and must come out the same."""
    if request.param == "by column":
        monkeypatch.setattr("pybrainmix.io._table_body._LONG_RUN", 1)


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return pbm.io.read_table(tmp_path / name, **options)

    return read


def assert_clean(adata):
    pd.testing.assert_frame_equal(adata.to_df(), BETAS, check_dtype=False, atol=1e-6)
    assert adata.X.dtype == np.float32
    assert adata.X.flags.c_contiguous


def columns(*added, text=CLEAN):
    """Put cells in front of each line."""
    return "".join(f"{a},{line}\n" for a, line in zip(added, text.splitlines(), strict=True))


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no last newline": CLEAN.strip(),
    "titles": "Cortex, all samples\n# saved 2024\n,,\n" + CLEAN,
    "footer": CLEAN + "\n# the end\nExported by hand\n",
    "totals": CLEAN + "Mean,0.56,0.5\n",
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "NA rows": CLEAN.replace("cg01", "NA,NA,NA\ncg01") + "NA.1,NA,NA\n",
    "null": CLEAN.replace(",,", ",null,"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "write.csv": CLEAN.replace("ID_REF", '""').replace("cg01", '"cg01"'),
    "write.table": CLEAN.replace("ID_REF,", ""),
    "index columns": columns(",Unnamed: 0", "0,1", "1,2", "2,3"),
    "annotation": columns("gene", "A;1;B", "", "C"),
    "names last": "s1,s2,ID_REF\n0.125,0.5,cg01\n,0.75,cg02\n1,0.25,cg03\n",
    "capitals": CLEAN.replace("cg", "CG"),
    "samples in rows": BETAS.to_csv(),
    "numbered samples in rows": BETAS.rename_axis("sample").reset_index().to_csv(sep=";"),
    "samples named after groups": BETAS.rename_axis("Sample")
    .assign(g=["a", "b"])
    .reset_index()
    .set_index("g")
    .to_csv(),
    "betas beside M-values": columns("s1 Mval", -3, "", 9).replace(",s1,s2", ",s1 beta,s2 beta"),
    "percent signs": "ID_REF,s1,s2\ncg01,12.5%,50%\ncg02,,75%\ncg03,100%,25%\n",
    "titled percentages": "Methylation (%)\n" + (BETAS.T * 100).to_csv(),
}


@pytest.mark.parametrize("form", SAVED)
def test_reads_as_the_clean_table(read, form):
    assert_clean(read(SAVED[form]))


def test_gzipped_and_workbook(read, tmp_path):
    assert_clean(read(gzip.compress(CLEAN.encode()), "table.txt.gz"))
    BETAS.T.to_excel(tmp_path / "table.xlsx", startrow=3)
    assert_clean(pbm.io.read_table(tmp_path / "table.xlsx"))
    assert_clean(read(gzip.compress((tmp_path / "table.xlsx").read_bytes()), "table.xlsx.gz"))


def test_chunks_join_in_order(read, monkeypatch):
    monkeypatch.setattr("pybrainmix._core.text._PIECE", 5000)
    values = np.random.default_rng(0).random((9000, 3)).astype(np.float32)
    table = pd.DataFrame(values, [f"cg{i:08d}" for i in range(9000)], ["a", "b", "c"])
    adata = read(table.to_csv().replace("cg00005000", "# a note\nNA,,,\ncg00005000"))
    pd.testing.assert_frame_equal(adata.to_df().T, table, rtol=0, atol=0)


@pytest.mark.parametrize(
    "header",
    [
        "s1,Detection Pval,s2,Detection Pval",
        "s1,Detection.Pval,s2,Detection.Pval.1",
        "s1,s1_pval,s2,s2_pval",
        "s1.AVG_Beta,s1.Detection Pval,s2.AVG_Beta,s2.Detection Pval",
    ],
)
def test_p_values_between_betas(read, header):
    adata = read(f"ID,{header}\ncg01,0.125,<1E-16,0.5,0\ncg02,,1,0.75,0\ncg03,1,0,0.25,0.5\n")
    assert_clean(adata)
    np.testing.assert_allclose(adata.layers["detection_p"], [[1e-16, 1, 0], [0, 0, 0.5]])


def test_samples_named_like_quantities_or_numbers_stay(read):
    names = ["2963", "fully methylated", "TGF_beta", "X", "f", "CG1", "a_M"]
    assert list(read(f"ID,{','.join(names)}\ncg01,0.1,0.9,0.5,0.2,1,0,0\n").obs_names) == names


def test_signal_table_lets_pfilter_and_dasen_run(raw, golden, tmp_path):
    words = {"unmeth": "Unmethylated Signal", "meth": "Methylated Signal", "detection_p": "Pval"}
    parts = [raw.to_df(layer).T.add_suffix(f" {word}") for layer, word in words.items()]
    pd.concat(parts, axis=1).to_csv(tmp_path / "signals.tsv", sep="\t")
    manifest = golden / "idat" / "raw" / "manifest.csv.gz"
    adata = pbm.io.read_table(tmp_path / "signals.tsv", manifest=manifest)
    np.testing.assert_array_equal(adata.X, raw.X)
    assert provenance.normalisations(adata) == []
    del raw.layers["beads"]
    ours, theirs = pbm.pp.pfilter(adata), pbm.pp.pfilter(raw)
    pbm.pp.dasen(ours), pbm.pp.dasen(theirs)
    np.testing.assert_array_equal(ours.X, theirs.X)


def test_title_above_numbered_samples(read):
    assert list(read("Study,GSE1\nID_REF,1,2\ncg01,0.1,0.2\n").obs_names) == ["1", "2"]


def test_accessions_show_samples_in_rows(read):
    adata = read("sample,tile 1,tile 2\nGSM1,0.1,0.2\n")
    assert (list(adata.obs_names), list(adata.var_names)) == (["GSM1"], ["tile 1", "tile 2"])


@pytest.mark.parametrize("header", ["a.Signal_A,a.Signal_B", "a_U,a_M", "Unmeth a,Meth a"])
def test_names_of_signals(read, header):
    adata = read(f"{header},TargetID\n250,750,cg01\n900,100,cg02\n")
    np.testing.assert_allclose(adata.X, [[0.75, 0.1]])


def test_genome_studio_report(read):
    fields = "AVG_Beta,Intensity,Avg_NBEADS_A,Avg_NBEADS_B,Signal_A,Signal_B,Detection Pval"
    text = (
        "[Header]\nGSGX Version,1.9.0\nNum Samples,1\n[Sample Methylation Profile]\n"
        f"Index,TargetID,{','.join(f's 1.{f}' for f in fields.split(','))},MAF,CHR,MAPINFO,\n"
        "1,cg01,0.7,1000,9,12,250,750,0.00,0.3,X,1500,\n"
        "2,cg02,0.1,1000,9,2,900,100,0.20,0.1,7,20,\n"
        "3,rs01,0.5,1000,9,9,500,500,0.00,0.5,,,\n"
        "[Control Probe Profile]\nIndex,TargetID,s 1.Signal_Grn\n1,NEGATIVE,200\n"
    )
    adata = read(text.replace(",", "\t").replace("\n", "\r\n"))
    assert list(adata.obs_names) == ["s 1"]
    np.testing.assert_allclose(adata.X, [[0.7, 0.1]])
    np.testing.assert_array_equal(adata.layers["meth"], [[750, 100]])
    np.testing.assert_array_equal(adata.layers["unmeth"], [[250, 900]])
    np.testing.assert_array_equal(adata.layers["beads"], [[9, np.nan]])
    assert adata.var.to_numpy().tolist() == [["chrX", 1500], ["chr7", 20]]
    assert adata.obsm["snps"].to_dict("list") == {"rs01": [0.5]}


SERIES = """!Series_title\t"A study"
!Sample_geo_accession\t"GSM1"\t"GSM2"
!Sample_characteristics_ch1\t"age: 71"\t"Sex: M"
!Sample_characteristics_ch1\t"Sex: F"\t""
!Sample_data_processing\t"Values are M-values"\t"Values are M-values"
!Sample_supplementary_file\t"x/GSM1_9900110022_R01C01_Grn.idat.gz"\t"NONE"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
"cg01"\t-2\t0
!series_matrix_table_end
"""


def test_series_matrix_of_m_values(read, tmp_path):
    adata = read(SERIES)
    np.testing.assert_allclose(adata.X, [[0.2], [0.5]], rtol=1e-6)
    assert list(adata.obs["Sex"]) == ["F", "M"]
    assert list(adata.obs.iloc[0][["slide", "position", "age"]]) == ["9900110022", "R01C01", 71]
    adata.write_h5ad(tmp_path / "a.h5ad")
    assert provenance.steps(anndata.read_h5ad(tmp_path / "a.h5ad"))[0].arguments["scale"] == "m"


@pytest.mark.parametrize("scale", ["m", "percent"])
def test_other_scales_are_converted_only_when_declared(read, scale):
    betas = BETAS.T.clip(upper=1 - 1e-7)
    text = (np.log2(betas / (1 - betas)) if scale == "m" else 100 * betas).to_csv()
    with pytest.raises(ValueError, match=f"does not hold betas.*scale='{scale}'"):
        read(text)
    assert_clean(read(text, scale=scale))


def test_charm_matrix_with_positions(read):
    adata = read("chrom,pos,a,b\nchr2,123456789,0.1,0.2\n1,500,0.3,0.4\n", genome_build="hg18")
    assert list(adata.var_names) == ["chr2:123456789", "chr1:500"]
    assert adata.var.to_numpy().tolist() == [["chr2", 123456789], ["chr1", 500]]
    assert adata.uns["pybrainmix"]["genome_build"] == "hg18"
    named = read("probe,Chr,Position,a\n17,X,1e+05,0.1\n18,chr0,0,0.3\n")
    assert list(named.var_names) == ["17", "18"]
    assert named.var["pos"].tolist() == [100_000, pd.NA]


def test_epic_v2_replicates_stay_apart(read):
    adata = read("Name,IlmnID,a\ncg01,cg01_TC11,0.1\ncg01,cg01_TC12,0.2\n")
    assert list(adata.var_names) == ["cg01_TC11", "cg01_TC12"]


def test_other_columns_describe_samples_in_rows(read):
    adata = read(BETAS.assign(age=[71, 80]).to_csv())
    assert_clean(adata)
    assert list(adata.obs["age"]) == [71, 80]


def test_samples_join_by_name(read, tmp_path):
    (tmp_path / "pheno.csv").write_text("Phenotypes\nage;id;pH\n80;s2;6,5\n3;s9;7\n71;s1;6\n")
    adata = read(CLEAN, samples=tmp_path / "pheno.csv")
    assert adata.obs[["age", "pH"]].to_numpy().tolist() == [[71, 6], [80, 6.5]]
    with pytest.warns(UserWarning, match="no row for them: s1"):
        adata = read(CLEAN, samples=pd.DataFrame({"age": [80]}, ["s2"]))
    np.testing.assert_array_equal(adata.X, BETAS.loc[["s2"]])
    with pytest.raises(ValueError, match="No column of the sample table names the samples"):
        read(CLEAN, samples=pd.DataFrame({"age": [71, 80]}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("cg03", "cg01"), "probe names stand more than once: cg01"),
        (CLEAN.replace("s2", "s1"), "sample names stand more than once: s1"),
        (BETAS.set_axis(["s1", "s1"]).to_csv(), "sample names stand more than once: s1"),
        (CLEAN.replace("0.75", "failed"), "'failed', in column 's2' and the row of cg02"),
        (CLEAN.removesuffix(",0.25\n"), "'cg03' has 2 cells.*truncated"),
        (CLEAN.replace("0.75", "0,75"), "'cg02' has 4 cells"),
        (CLEAN.replace("cg02", ""), "values but no probe name"),
        (CLEAN.replace("0.75", "-999"), "does not hold betas: the values of s2"),
        (CLEAN.replace("s2", ""), "values without a name"),
        ("ID,a,b\ncg01,0.1,failed\ncg02,0.1,failed\ncg03,0.1,0.2", "'failed', in column 'b'"),
        ("ID,a,a_pval\ncg01,0.1,20\n", "p-values outside 0 to 1"),
        (CLEAN.partition("\n")[2], "no header row"),
        ("ID,a Methylated,a Unmethylated,b Methylated\ncg01,900,800,700\n", "column for b"),
        (SERIES.replace('"cg01"\t-2\t0\n', ""), "header but no values"),
        (SERIES.rpartition("!")[0], "truncated"),
        ("", "not a table"),
        ("Dear colleague,\nhere are the data.\n", "not a table"),
        (b"IDAT\x03\x00\xff\xfe", "not UTF-8"),
    ],
)
def test_refusals_name_the_file_and_cause(read, text, cause):
    with pytest.raises(ValueError, match=f"table.csv.*{cause}"):
        read(text)


def test_real_series_matrix(data):
    adata = pbm.io.read_table(data / "tables" / "GSE158089_test_series_matrix.txt")
    assert adata.shape == (14, 6)
    assert adata["GSM4790730", "cg00000165"].X.item() == np.float32(0.116093772)
    first = adata.obs.iloc[0]
    assert list(first[["title", "developmental stage", "gender"]]) == ["iPSC_1", "iPSC", "Female"]
    assert adata.uns["pybrainmix"]["array"] == "EPIC"


@pytest.mark.parametrize(
    ("name", "separator", "shape", "suffixes"),
    [
        (
            "read_geo_GSE111165_test.csv",
            ",",
            (101, 200),
            {None: "", "detection_p": "_Detection_P_value"},
        ),
        ("test_supplementary_matrix.txt", " ", (5, 37), {None: "", "detection_p": "_pval"}),
        (
            "read_geo_GSE72120_test.txt",
            "\t",
            (72, 200),
            {
                "meth": " Methylated signal",
                "unmeth": " Unmethylated signal",
                "detection_p": " Detection Pval",
            },
        ),
    ],
)
def test_real_supplementary_files(data, name, separator, shape, suffixes):
    adata = pbm.io.read_table(data / "tables" / name)
    cells = pd.read_csv(data / "tables" / name, sep=separator, index_col="ID_REF", dtype=str)
    assert adata.shape == shape
    for layer, suffix in suffixes.items():
        expected = cells.loc[adata.var_names, adata.obs_names + suffix].replace("<1E-16", "1E-16")
        np.testing.assert_allclose(adata.to_df(layer).T, expected.astype(float), 1e-6, 1e-37)


def test_real_workbook_of_results(data):
    with pytest.warns(UserWarning, match="not taken for samples: Group1/Bangladeshi.*qval"):
        adata = pbm.io.read_table(data / "tables" / "read_geo_GSE133355_processed_test.xlsx")
    assert (adata.shape, list(adata.layers.keys() - {None})) == ((28, 6735), [])
    assert adata["X201247480031_R03C01", "cg00001610"].X.item() == np.float32(0.343904152)
    assert list(adata.var.iloc[0]) == ["chr12", 30844232]
    assert adata.obs["slide"].iloc[0] == "201247480031"
