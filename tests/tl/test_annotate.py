import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pybrainmix as pbm
from pybrainmix.tl._annotate import _nearest

GTF = """#!genome-build GRCh37.p13
1\tsource\tgene\t100\t900\t.\t+\t.\tgene_id "E1"; gene_name "LONG";
1\tsource\texon\t1990\t2000\t.\t+\t.\tgene_id "E1"; gene_name "LONG";
1\tsource\tgene\t200\t300\t.\t-\t.\tgene_id "E2"; gene_name "INNER";
1\tsource\tgene\t2100\t2200\t.\t+\t.\tgene_id "E3";
"""
GFF = GTF.replace('gene_name "', "Name=").replace('gene_id "', "gene_id=").replace('"', "")
BED = "track db=hg19\nchrom start end name\n\nchr1 99 900 LONG\r\nchr1 199 300 INNER\n"
BED += "chr1 2099 2200 E3"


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


spans = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 40)), min_size=1, max_size=12)


@given(spans, spans)
def test_nearest_equals_brute_force(queries, genes):
    (start, end), (first, last) = (np.cumsum(sorted(each), axis=1).T for each in (queries, genes))
    gaps = np.maximum(np.maximum(first - end[:, None], start[:, None] - last), 0)
    nearest, distance = _nearest(start, end, first, last)
    np.testing.assert_array_equal(distance, gaps.min(axis=1))
    np.testing.assert_array_equal(gaps[np.arange(len(start)), nearest], distance)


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
