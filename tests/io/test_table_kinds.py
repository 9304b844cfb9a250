"""Each kind of file in tests/inputs, in other spellings than the one that is there."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core.obs import as_groups

ROWS = {
    "beta": ["0.1", "0.5", "0.9"],
    "other": ["0.2", "0.6", "0.8"],
    "p": ["0", "0.02", "0"],
    "m": ["500", "2500", "4500"],
    "u": ["4500", "2500", "500"],
    "signed": ["0.04", "-0.02", "0.01"],
    "whole": ["12", "-40", "7"],
    "text": ["a", "b", "c"],
}
PROBES = ["cg00000101", "cg00000102", "cg00000103"]


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def read(write):
    def read(header, kinds, above="", **options):
        """Read a table whose columns, after the probes', are these of ROWS."""
        rows = zip(PROBES, *(ROWS[kind] for kind in kinds.split()), strict=True)
        text = f"{above}ID_REF,{header}\n" + "".join(",".join(row) + "\n" for row in rows)
        return pbm.io.read_table(write(text), **options)

    return read


def assert_two(adata, names=("S1", "S2")):
    assert tuple(adata.obs_names) == tuple(names)
    np.testing.assert_allclose(adata.X, [[0.1, 0.5, 0.9], [0.2, 0.6, 0.8]], rtol=1e-6)


@pytest.mark.parametrize(
    "p",
    [
        *("{}_detectP", "{}.detP", "{}_Detection_P", "{} Detection P-value", "{}DetectionPval"),
        *("{}_p", "{}.P", "{}_pOOBAH", "{}_poobah_pval", "pval_{}", "detP.{}", "{}.Pvalue"),
        *("Detection Pval", "P-value", "detectP", "{}_det_pval", "{}_Detection"),
    ],
)
@pytest.mark.parametrize("beta", ["{}", "{}_Beta"])
def test_p_values_are_no_samples(read, beta, p):
    header = ",".join(form.format(name) for name in ("S1", "S2") for form in (beta, p))
    assert_two(adata := read(header, "beta p other p"))
    np.testing.assert_allclose(adata.layers["detection_p"], [[0, 0.02, 0]] * 2)


RESULTS = [
    "logFC,AveExpr,t,P.Value,adj.P.Val,B",
    "intercept,f,pval,qval",
    "Estimate,Std. Error,t value,Pr(>|t|)",
    "beta,se,p",
    "BETA,SE,P,N",
    "Effect,StdErr,P-value,HetISq",
    "coef,z,fdr",
    "LONDON_estimate,LONDON_se,LONDON_pValue,pVal.fixed",
    "mean_case,mean_control,deltaBeta,p_value",
    "estimate,ci_low,ci_high",
    "Beta_AD,SE_AD,P_AD",
    "beta,pval",
    "age_pval,sex_pval",
    "age_p",
    "mean,sd",
]


@pytest.mark.parametrize("header", RESULTS)
def test_statistics_are_no_samples(read, header):
    kinds = "p " if header == "age_p" else "signed " + "p " * header.count(",")
    with pytest.raises(ValueError, match=r"results of an analysis.*no samples"):
        read(header, kinds)
    with pytest.warns(UserWarning, match="not taken for samples"):
        assert_two(adata := read(f"S1,S2,{header}", f"beta other {kinds}"))
    assert "detection_p" not in adata.layers


@pytest.mark.parametrize(
    "names",
    [
        ("12", "12_P"),
        ("B", "T"),
        ("O", "P"),
        ("SE_01", "SE_02"),
        ("P1", "P2"),
        ("NeuN_mean", "Glia_mean"),
        ("control_M", "case_U"),
        ("P_1", "P_2"),
        ("AD_F", "AD_M"),
        ("STAT3", "STAT5"),
        ("SE", "RS"),
    ],
)
def test_samples_named_like_statistics_stay(read, names):
    assert_two(read(",".join(names), "beta other"), names)


@pytest.mark.parametrize(
    "name",
    [
        "CpG_maf",
        "SBE_maf",
        "MAF",
        "EUR_AF",
        "AddressA",
        "SNP_MinorAlleleFrequency",
        "Position_to_TSS",
    ],
)
def test_annotation_is_no_sample(read, name):
    assert_two(read(f"{name},S1,S2", "p beta other"))


@pytest.mark.parametrize(
    "header",
    [
        "S1Methylated Signal,S1Unmethylated Signal",
        "S1methylated,S1unmethylated",
        "S1Signal_B,S1Signal_A",
        "S1.Methylated.Intensity,S1.Unmethylated.Intensity",
        "Methylated_S1,Unmethylated_S1",
    ],
)
def test_spellings_of_signals(read, header):
    adata = read(header, "m u")
    assert list(adata.obs_names) == ["S1"]
    np.testing.assert_allclose(adata.X, [[0.1, 0.5, 0.9]])


def test_signals_find_their_sample_wherever_they_stand(read):
    header = "SAMPLE 1,SAMPLE 2,2.Signal_A,2.Signal_B,1.Signal_A,1.Signal_B"
    assert_two(adata := read(header, "beta other m u u m"), ["SAMPLE 1", "SAMPLE 2"])
    assert adata.layers["meth"][:, 0].tolist() == [500, 4500]


def test_samples_named_above_their_quantities(read):
    adata = read("Beta,Detection Pval,Beta,Detection Pval", "beta p other p", ",S1,,S2,\n")
    assert_two(adata)
    assert adata.layers["detection_p"].shape == (2, 3)
    above = "Hybridization REF,S1,S1\n"
    adata = read("Methylated_Signal_Intensity (M),Un-Methylated_Signal_Intensity (U)", "m u", above)
    assert (list(adata.obs_names), adata.X[0, 0]) == (["S1"], np.float32(0.1))


def test_patients_with_low_betas_are_no_p_values(read):
    assert list(read("P_1,P-2,AD_P", "p p p").obs_names) == ["P_1", "P-2", "AD_P"]


def test_a_row_of_groups_below_the_names(read):
    adata = read("case,case", "beta other", "id,S1,S2\n")
    assert_two(adata)
    assert adata.obs.to_numpy().tolist() == [["case"], ["case"]]


def test_one_sample_is_named_after_its_file(read):
    header = (
        "meth,unmeth,noob_meth,noob_unmeth,poobah_pval,quality_mask,beta_value,cm_value,m_value"
    )
    adata = read(header, "u m m u p p beta whole whole")
    assert (list(adata.obs_names), adata.layers["meth"][0, 0]) == (["table"], 500)
    assert list(read("VALUE,Detection Pval", "beta p").obs_names) == ["table"]


@pytest.mark.parametrize(
    "text",
    [
        "S1,S2\n0.1,0.2\n0.5,0.6\n",
        "S1,S2\n1,0.2\n0,0.6\n",
        '"",S1,S2\n1,0.1,0.2\n2,0.5,0.6\n',
        "S1,S2\n1,0.1,0.2\n2,0.5,0.6\n",
        "S1_M,S1_U\n500,4500\n2500,2500\n",
        "S1,S2,gene\n0.1,0.2,A\n0.5,0.6,A\n",
    ],
)
def test_a_table_without_probe_names_is_refused(write, text):
    with pytest.raises(ValueError, match=r"table\.csv has no column of probe names"):
        pbm.io.read_table(write(text))


@pytest.mark.parametrize(("stated", "build"), [("37", "hg19"), ("36", "hg18"), ("GRCh38", "hg38")])
def test_genome_studios_build_is_recorded(write, stated, build):
    rows = [f"cg0{i},0.5,{each},1,{i}00\n" for i, each in enumerate(["18", stated, stated], 1)]
    path = write("TargetID,S1.AVG_Beta,GENOME_BUILD,CHR,MAPINFO\n" + "".join(rows))
    assert pbm.io.read_table(path).uns["pybrainmix"]["genome_build"] == build
    assert pbm.io.read_table(path, genome_build="hg17").uns["pybrainmix"]["genome_build"] == "hg17"


def test_only_identical_repeats_count_once(write):
    text = "id,S1,S1_pval\ncg01,,0.01\ncg02,0.5,0\ncg01,NA,0.01\n"
    assert list(pbm.io.read_table(write(text)).var_names) == ["cg01", "cg02"]
    with pytest.raises(ValueError, match="more than once: cg01"):
        pbm.io.read_table(write(text.replace("NA,0.01", "NA,0.02")))
    turned = write("id,cg01,cg02\nS1,0.1,0.5\nS2,0.2,0.6\nS1,0.1,0.5\nMean,0.1,0.5\n")
    ages = write("id,age\nS2,67\nS1,54\nS2,67\n", "ages.csv")
    assert pbm.io.read_table(turned, samples=ages).obs["age"].to_dict() == {"S1": 54, "S2": 67}


@pytest.mark.parametrize("turned", [False, True], ids=["probes in rows", "samples in rows"])
def test_a_table_cut_anywhere_in_its_last_row_is_refused(write, turned):
    values = np.random.default_rng(0).random((12, 12))
    table = pd.DataFrame(values, [f"cg{i:08d}" for i in range(12)], [f"S{i}" for i in range(12)])
    text = (table.T if turned else table).to_csv(float_format="%.4f").strip()
    assert pbm.io.read_table(write(text)).shape == (12, 12)
    for end in range(text.rindex("\n") + 2, len(text)):
        with pytest.raises(ValueError, match=r"table\.csv.*truncated"):
            pbm.io.read_table(write(text[:end]))


def test_sheets_and_panels_that_are_cut_off_are_refused(write):
    sheet = "Basename,age,group\n1_R01C01,54,case\n1_R02C01,67,case\n1_R03C01,7"
    with pytest.raises(ValueError, match="seems truncated"):
        pbm.io.read_sample_sheet(write(sheet))
    with pytest.raises(ValueError, match="quotation mark that is never closed"):
        pbm.io.read_sample_sheet(write(sheet.replace("54,", '54,"') + "1,case\n"))
    with pytest.raises(ValueError, match="seems truncated"):
        pbm.panels.read(write("id,a,b\ncg01,0.1234,0.2345\ncg02,0.3456,0.4567\ncg03,0.5678,0.6"))


def test_quoted_cells_may_hold_delimiters_and_rows_may_end_unevenly(write):
    text = (
        'id,gene,S1,S2,note\ncg1,"A,B","0,1","0,2"\ncg2,"two\nlines","0,5","0,6",x,,\n'
        'id,gene,S1,S2,note\ncg3,"5"" end","0,9","0,8",\n'
    )
    assert_two(pbm.io.read_table(write(text)))


def test_zipped_tables(tmp_path):
    text = "id,S1,S2\ncg1,0.1,0.2\ncg2,0.5,0.6\ncg3,0.9,0.8\n"
    with zipfile.ZipFile(path := tmp_path / "table.zip", "w") as archive:
        archive.writestr("betas.csv", text)
        archive.writestr("__MACOSX/._betas.csv", text)
    assert_two(pbm.io.read_table(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", text)
    with pytest.raises(ValueError, match="not a plain archive of one table"):
        pbm.io.read_table(path)


def test_the_line_at_fault_is_found_deep_in_a_file(tmp_path):
    text = "id,gene,S1\r\n" + "cg1,A,0.5\r\n" * 200_000 + "cg2,µ,0.5\r\n"
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(text.encode("cp1252"), 1))
    with pytest.raises(ValueError, match=r"table\.csv\.gz is not UTF-8 text, at line 200002\."):
        pbm.io.read_table(tmp_path / "table.csv.gz")


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        ("GSM1_a,GSM12_b", ["GSM1", "GSM12"]),
        ("GSM1,GSM12", ["GSM1_99_R01C01", "GSM12_99_R02C01"]),
        ("X99_R01C01,X99_R02C01", ["idats/99/99_R01C01", "idats/99/99_R02C01_Grn.idat"]),
        ("2007-01,BA9 02", ["X2007.01", "BA9.02"]),
        ("X1,X2", [1, 2]),
        ("s1,s2", ["S1", "S2"]),
        ("a,A", ["a", "A"]),
        ("D1+,D1-", ["D1+", "D1-"]),
        ("TCGA.AB.0001.01A.11D,TCGA.AB.0001.11A.11D", ["TCGA-AB-0001-01A", "TCGA-AB-0001-11A"]),
    ],
)
def test_names_that_agree(read, names, keys):
    table = pd.DataFrame({"age": [54, 67], "key": keys})[::-1]
    assert list(read(names, "beta other", samples=table).obs["age"]) == [54, 67]


@pytest.mark.parametrize(
    ("names", "keys", "cause"),
    [
        ("D1+,D2+", ["D1-", "D2-"], "No column of the sample table names"),
        ("GSM1_a,GSM1_b", ["GSM1", "GSM2"], "fits several samples: GSM1_a, GSM1_b"),
        ("D1.,D2.", ["D1+", "D1-"], r"more than one row for D1\."),
    ],
)
def test_doubtful_names_are_not_joined(read, names, keys, cause):
    with pytest.raises(ValueError, match=cause):
        read(names, "beta other", samples=pd.DataFrame({"key": keys}))


def test_two_columns_that_name_the_samples_must_agree(read):
    table = pd.DataFrame({"twin": ["S2", "S1"], "code": ["S1", "S2"], "age": [54, 67]})
    with pytest.raises(ValueError, match="columns twin and code of the sample table both name"):
        read("S1,S2", "beta other", samples=table)
    adata = read("S1,S2", "beta other", samples=table.rename(columns={"code": "Sample_ID"}))
    assert list(adata.obs["age"]) == [54, 67]


def test_published_results_hold_no_samples(data):
    paths = list((data / "published").glob("meta_analysis_*.csv"))
    assert len(paths) == 2
    for path in paths:
        with pytest.raises(ValueError, match=r"results of an analysis.*no samples"):
            pbm.io.read_table(path)


def test_a_series_matrix_joins_on_descriptions_and_files(read, write):
    series = write(
        '!Sample_geo_accession\t"GSM1"\t"GSM2"\n'
        '!Sample_description\t"cortex"\t"cortex"\n!Sample_description\t"SAMPLE 2"\t"SAMPLE 1"\n'
        '!Sample_characteristics_ch1\t"cell_type: NeuN+"\t"Cell type: NeuN-"\n'
        '!Sample_characteristics_ch1\t""\t"frozen"\n!Sample_characteristics_ch1\t"old"\t"young"\n'
        '!Sample_supplementary_file\t"GSM1_99_R01C01_Grn.idat"\t"GSM2_99_R02C01_Grn.idat"\n'
        "!series_matrix_table_begin\n!series_matrix_table_end\n",
        "series.txt",
    )
    for names in ("SAMPLE 1,SAMPLE 2", "99_R02C01,99_R01C01"):
        obs = read(names, "beta other", samples=series).obs
        assert list(obs["cell_type"]) == ["NeuN-", "NeuN+"]
        assert list(obs["characteristics_2"]) == ["young", "old"]
    series.write_text(series.read_text().partition("!Sample_supp")[0])
    with pytest.raises(ValueError, match=r"series\.txt is truncated"):
        read("GSM1,GSM2", "beta other", samples=series)


@pytest.mark.parametrize(
    ("labels", "levels"),
    [
        ("AA Aa aa", 3),
        ("BB bb", 2),
        ("A/A A/a a/a", 3),
        ("AaBb AABB aabb", 3),
        ("Tt tt Unknown unknown", 3),
        ("CC cc CT TT", 3),
        ("A a B", 2),
        ("F f", 1),
        ("AD ad Ad", 1),
        ("No no NO", 1),
    ],
)
def test_case_counts_only_in_genotypes(labels, levels):
    assert len(as_groups(pd.Series(labels.split())).categories) == levels


def test_labels_in_a_sample_table(read, write):
    text = "id,NeuN,SOX10,dx,smoker,code\nS1,-,pos,AD,true,T\nS2,+/-,-,-,NA,F\n"
    obs = read("S1,S2", "beta other", samples=write(text, "samples.csv")).obs
    assert (list(obs["NeuN"]), list(obs["SOX10"])) == (["-", "+/-"], ["pos", "-"])
    assert (list(obs["dx"].isna()), list(obs["code"])) == ([False, True], ["T", "F"])
    assert list(obs["smoker"]) == [True, pd.NA]


def test_a_panel_may_have_units_and_annotation(write):
    text = (
        "probe,gene,pos,a,b,Remarks\n,,bp,beta,beta,\ncg01,A,100,0.1,0.2,\ncg02,B,200,0.5,0.6,x\n"
    )
    assert pbm.panels.read(write(text)).means.to_dict("list") == {"a": [0.1, 0.5], "b": [0.2, 0.6]}
    with pytest.raises(ValueError, match="c has no numbers"):
        pbm.panels.read(write("id,a,b,c\n" + "".join(f"cg{i},0.1,0.2,0.3*\n" for i in range(3))))
    with pytest.raises(ValueError, match="lack a mean: cg01"):
        pbm.panels.read(write("probe,a,b\ncg01,NA,0.2\ncg02,0.5,0.6\n"))
