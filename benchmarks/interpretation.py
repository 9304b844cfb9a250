"""Annotation and enrichment on the real 450K layout: agreement, null studies, power and time.

Run as `python -m benchmarks.interpretation`. It needs the shared folder of public data,
and PYBRAINMIX_DATA set to its downloads unless there is a network.
"""

import argparse
import time

import numpy as np
import pandas as pd

import pybrainmix as pbm
from pybrainmix._robjects.files import read_objects
from pybrainmix.io import _tracks
from pybrainmix.io._gene_sets import load_gene_sets
from tests.support import SHARED
from tests.tl.layout import DRAWS, large_gene_sets, layout_450k, stacked

DATA = SHARED / "data"
PUBLISHED = DATA / "published"


def published_hits():
    """Return the sites and the regions' probes of Zhang et al. (2020)."""
    patterns = "meta_analysis_single_cpg*", "meta_analysis_no_crossHyb*"
    return [pd.read_csv(next(PUBLISHED.glob(pattern))) for pattern in patterns]


def agreement(sites):
    ours = sites.set_index("probe")
    single, in_regions = published_hits()
    named = single.dropna(subset="UCSC_RefGene_Name")
    pairs = zip(ours.loc[named["cpg"], "nearest_gene"], named["UCSC_RefGene_Name"], strict=True)
    same = np.mean([gene in theirs.split(";") for gene, theirs in pairs])
    print(f"Genes that agree with Illumina's: {same:.1%} of {len(named):,}")
    (islands,) = read_objects(PUBLISHED / "Islands.UCSC.rda").values()
    theirs = islands["Relation_to_Island"].str.replace(r"^[NS]_", "", regex=True).str.lower()
    same = theirs.replace("opensea", "open sea") == ours["island"].reindex(theirs.index)
    print(f"Island classes that agree: {same.sum():,} of {len(same):,}")

    hits = {*single["cpg"], *in_regions["cpg"]}
    table = pbm.tl.enrich(sites, next(PUBLISHED.glob("*.gmt")), selected=hits)
    peer = pd.read_csv(next(PUBLISHED.glob("*missMethyl*")))
    both = table.merge(peer, left_on="gene_set", right_on="pathway")
    rho = both["p_value"].corr(both["P.DE"], method="spearman")
    print(f"missMethyl, {len(both):,} of {len(peer):,} sets: Spearman's rho of p-values {rho:.3f}")
    for count in (20, 100):
        shared = both.nsmallest(count, "P.DE").index.isin(both.nsmallest(count, "p_value").index)
        print(f"  Shared among the first {count}: {shared.sum()}")
    print(f"  Under FDR 0.05: ours {(both['fdr'] < 0.05).sum()}, its {(both['FDR'] < 0.05).sum()}")
    print(pbm.tl.enrich_enhancers(sites, selected=hits).to_string(index=False))


def null_studies(sites, count):
    """Count the studies with any false discovery, when hits fall without regard to biology."""
    collections = {"large genes": large_gene_sets(sites), "GO": load_gene_sets("go", "utf-8")}
    for name, draw in DRAWS.items():
        for size in (100, 3000):
            rng, found = np.random.default_rng(size), []
            for batch in np.array_split(np.arange(count), -(-count // 10)):
                studies = stacked(sites, [draw(sites, size, rng) for _ in batch])
                tables = {key: pbm.tl.enrich(studies, sets) for key, sets in collections.items()}
                tables["enhancers"] = pbm.tl.enrich_enhancers(studies)
                least = {key: t.groupby("stratum")["fdr"].min() for key, t in tables.items()}
                found.append(pd.DataFrame(least) < 0.05)
            print(f"{size} {name}, of {count} studies: {pd.concat(found).sum().to_dict()}")


def power(sites, count):
    """Add a hit in a third of one GO set's genes to 1,000 random hits."""
    rng, go = np.random.default_rng(0), load_gene_sets("go", "utf-8")
    names = rng.choice([name for name, genes in go.items() if 40 <= len(genes) <= 60], count)
    inside, found = sites[sites["gene_distance"] == 0], 0
    for name in names:
        genes = rng.choice(go[name], len(go[name]) // 3, replace=False)
        probes = inside[inside["nearest_gene"].isin(genes)].groupby("nearest_gene", observed=True)
        hits = [*probes.sample(1, random_state=rng)["probe"], *rng.choice(sites["probe"], 1000)]
        found += pbm.tl.enrich(sites, go, selected=hits).set_index("gene_set")["fdr"][name] < 0.05
    print(f"A favoured set passes FDR 0.05 among all of GO in {found} of {count} studies")


def times(sites):
    hits = DRAWS["probes"](sites, 3000, np.random.default_rng(0))
    one, two = stacked(sites, [hits]), stacked(sites, [hits, hits])
    _tracks.enhancers()
    for name, call in {
        f"annotate, {len(two):,} rows": lambda: pbm.tl.annotate(two),
        "enrich, GO": lambda: pbm.tl.enrich(one, "go"),
        "enrich_enhancers": lambda: pbm.tl.enrich_enhancers(one),
    }.items():
        start = time.process_time()
        call()
        print(f"{name}: {time.process_time() - start:.2f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    count = parser.parse_args().studies
    sites = layout_450k(DATA)
    agreement(sites)
    times(sites)
    if count:
        null_studies(sites, count)
        power(sites, count // 5)


if __name__ == "__main__":
    main()
