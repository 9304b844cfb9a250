"""Which genes are in which sets, by whatever name the sets call them."""

from itertools import chain

import numpy as np
import pandas as pd

from pybrainmix._core.downloads import parsed_once
from pybrainmix._core.messages import listing
from pybrainmix.io import _tracks
from pybrainmix.io._gene_sets import GeneSets, load_gene_sets, published


def in_ensembl(source: GeneSets, encoding: str, build: str) -> pd.DataFrame:
    """Return `memberships` among a build's published genes. Those of published sets are cached."""

    def match() -> pd.DataFrame:
        return memberships(load_gene_sets(source, encoding), _aliases(_tracks.genes(build)))

    if (file := published(source)) is None:
        return match()
    return parsed_once(f"members {build} {file.sha256} {_tracks.GENES_VERSION}", match)


def _aliases(genes: pd.DataFrame) -> list[pd.Series]:
    """Return what else the genes are called, surest first. Many symbols changed between builds."""
    genes = genes.sort_values("preferred", ascending=False, kind="stable")
    symbols = [_tracks.genes(build).set_index("ensembl")["name"] for build in _tracks.BUILDS]
    renamed = [genes["ensembl"].map(each) for each in symbols]
    # An Entrez id may stand for several genes, and belongs most surely to one that has no other.
    entrez = genes["entrez"].str.split()
    entrez = entrez.iloc[np.argsort(entrez.str.len().to_numpy(), kind="stable")].explode()
    return [genes["name"], *renamed, genes["ensembl"], entrez]


def memberships(sets: dict[str, list[str]], aliases: list[pd.Series]) -> pd.DataFrame:
    """Return the distinct pairs of a `gene_set` and a `gene`, which is a label of the aliases.

    `attrs["known"]` says how many of the sets' genes were found, and of how many.
    """
    names = pd.concat(aliases).dropna().str.upper().drop_duplicates()
    codes, listed = pd.factorize(np.array([*chain.from_iterable(sets.values())], object))
    plain = pd.Index(listed, dtype=object).str.strip().str.upper()
    plain = plain.str.replace(r"^(ENSG\d+|\d+)\.\d+$", r"\1", regex=True)
    found = pd.Index(names).get_indexer(plain)
    if not (found >= 0).any():
        raise ValueError(
            f"None of the genes in these sets is known ({listing(listed, 3) or 'they are empty'}). "
            f"Name them as the annotation does, as in {listing(names[:2])}."
        )
    owner = np.arange(len(sets)).repeat([len(each) for each in sets.values()])
    pairs = {
        "gene_set": pd.Categorical.from_codes(owner, list(sets)),
        "gene": names.index[found[codes]],
    }
    table = pd.DataFrame(pairs)[found[codes] >= 0].drop_duplicates(ignore_index=True)
    table.attrs["known"] = [int((found >= 0).sum()), len(found)]
    return table
