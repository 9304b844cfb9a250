import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pybrainmix as pbm
from pybrainmix._robjects.files import read_objects
from pybrainmix._stats.intervals import nearest
from tests.tl.layout import layout_450k

GTF = """#!genome-build GRCh37.p13
1\tsource\tgene\t100\t900\t.\t+\t.\tgene_id "E1"; gene_name "LONG";
1\tsource\texon\t1990\t2000\t.\t+\t.\tgene_id "E1"; gene_name "LONG";
1\tsource\tgene\t200\t300\t.\t-\t.\tgene_id "E2"; gene_name "INNER";
1\tsource\tgene\t2100\t2200\t.\t+\t.\tgene_id "E3";
"""
GFF = GTF.replace('gene_name "', "Name=").replace('gene_id "', "gene_id=").replace('"', "")
BED = "track db=hg19\nchrom start end name\n\nchr1 99 900 LONG\r\nchr1 199 300 INNER\n"
BED += '"chr1" 2099 2.2e+03 "E3"'


@pytest.fixture
def sites():
    table = pd.DataFrame({"chrom": ["chr1"] * 3 + ["chr2", None], "pos": [99, 950, 2000, 5, None]})
    table.attrs["genome_build"] = "hg19"
    return table


@pytest.mark.parametrize(
    ("name", "text"), [("g.gtf.gz", GTF), ("g.gff3.gz", GFF), ("g.bed.gz", BED)]
)
def test_nearest_gene(sites, tmp_path, name, text):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()))
    pbm.tl.annotate(sites, tmp_path / name)
    assert list(sites["nearest_gene"][:3]) == ["LONG", "LONG", "E3"]
    assert list(sites["gene_distance"][:3]) == [1, 50, 100]
    assert sites[["nearest_gene", "gene_distance"]][3:].isna().all(axis=None)

    sites.attrs["genome_build"] = "hg38"
    with pytest.raises(ValueError, match=r"positions are hg38, but .* is hg19"):
        pbm.tl.annotate(sites, tmp_path / name)


def test_other_files_are_refused(sites, tmp_path):
    (tmp_path / "genes.bed").write_text("APP,21,100\n")
    with pytest.raises(ValueError, match=r"genes\.bed cannot be read as BED"):
        pbm.tl.annotate(sites, tmp_path / "genes.bed")


def test_ensembls_other_kinds_of_gene_are_read(tmp_path):
    kinds = "gene", "ncRNA_gene", "pseudogene", "mRNA"
    rows = (
        f"1\te\t{kind}\t{i}0000\t{i}5000\t.\t-\t.\tID=x;Name={kind}\n"
        for i, kind in enumerate(kinds, 1)
    )
    (tmp_path / "g.gff3").write_text("".join(rows))
    table = pd.DataFrame({"chrom": "1", "pos": [10_000, 24_500, 36_500, 42_000]})
    pbm.tl.annotate(table, tmp_path / "g.gff3")
    assert list(table["nearest_gene"]) == ["gene", "ncRNA_gene", "pseudogene", "pseudogene"]
    assert list(table["gene_feature"]) == ["body", "promoter", "promoter", "intergenic"]
    assert "island" not in table


def test_agreement_with_illumina(data):
    ours = layout_450k(data).set_index("probe")
    hits = pd.read_csv(next(data.glob("published/meta_analysis_single*")), index_col="cpg")
    named = hits["UCSC_RefGene_Name"].dropna().str.split(";")
    assert np.mean(list(map(list.__contains__, named, ours["nearest_gene"][named.index]))) > 0.87
    counts = pd.crosstab(ours["gene_feature"][hits.index], hits["UCSC_RefGene_Group"])
    assert list(counts[["TSS200", "Body"]].idxmax()) == ["promoter", "body"]

    (islands,) = read_objects(data / "published" / "Islands.UCSC.rda").values()
    theirs = islands["Relation_to_Island"].str.replace(r"^[NS]_", "", regex=True).str.lower()
    assert (theirs.replace("opensea", "open sea") == ours["island"].reindex(theirs.index)).all()


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(("build", "start"), [("hg19", 27_543_000), ("GRCh38", 26_170_680)])
def test_the_start_of_app_on_either_build(build, start):
    chrom = ["21", "chr21", "chr21_KI270872v1_alt", None]
    sites = pd.DataFrame({"chrom": chrom, "pos": [start, start - 100_000, 5, None]}, [7, 7, 1, 0])
    sites["genome_build"] = build
    pbm.tl.annotate(sites)
    found = sites[["nearest_gene", "gene_distance", "gene_feature", "island"]]
    assert found[:2].to_numpy().tolist() == [
        ["APP", 0, "promoter", "island"],
        ["APP", 0, "body", "open sea"],
    ]
    assert found[2:].isna().all(axis=None)

    regions = pd.DataFrame({"chrom": ["chr21"], "start": start - 100_000, "end": start + 20_000})
    for table in (regions, empty := regions[:0].copy()):
        pbm.tl.annotate(table, genome_build=build)
    assert regions.iloc[0, 3:].tolist() == ["APP", 0, "promoter", "island"]
    assert list(empty) == list(regions)


def test_the_build_is_never_guessed(sites):
    with pytest.raises(ValueError, match="says that its positions are hg19, not hg38"):
        pbm.tl.annotate(sites, genome_build="hg38")
    with pytest.raises(ValueError, match="mixes the genome builds"):
        pbm.tl.annotate(sites.assign(genome_build="hg38"))
    sites.attrs = {"genome_build": "unknown"}
    with pytest.raises(ValueError, match=r"Which genome build .*\?"):
        pbm.tl.annotate(sites)
    with pytest.raises(ValueError, match="not for mm10"):
        pbm.tl.annotate(sites, genome_build="mm10")
    assert list(sites) == ["chrom", "pos"]


spans = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 40)), min_size=1, max_size=12)


@given(spans, spans)
def test_nearest_equals_brute_force(queries, genes):
    (start, end), (first, last) = (np.cumsum(sorted(each), axis=1).T for each in (queries, genes))
    gaps = np.maximum(np.maximum(first - end[:, None], start[:, None] - last), 0)
    found, distance = nearest(start, end, first, last)
    np.testing.assert_array_equal(distance, gaps.min(axis=1))
    np.testing.assert_array_equal(gaps[np.arange(len(start)), found], distance)


def test_regions_as_bed(tmp_path):
    adata = pbm.datasets.simulate(20, 4000).betas()
    regions = pbm.tl.bumphunt(adata, "diagnosis", model="M1", n_resamples=99)
    pbm.io.write_bed(regions, tmp_path / "regions.bed")
    assert (tmp_path / "regions.bed").read_text().startswith("track name=pybrainmix db=hg19\n")
    bed = pd.read_csv(tmp_path / "regions.bed", sep="\t", skiprows=1, header=None)
    assert set(zip(bed[1] + 1, bed[2], strict=True)) == set(
        zip(regions["start"], regions["end"], strict=True)
    )
    pbm.tl.annotate(regions, tmp_path / "regions.bed")
    assert (regions["gene_distance"] == 0).all()
    assert regions["nearest_gene"][0].startswith("bulk:case_vs_control:")
