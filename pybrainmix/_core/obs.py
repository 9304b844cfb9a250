"""Reading the user's sample columns."""

import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd
from anndata import AnnData

from pybrainmix._core.messages import listing, require_choice

SEX_COLUMNS = ("sex", "gender", "reportedsex", "statedsex", "biologicalsex")
_DONORS = ("donor", "individual", "subject", "person", "participant", "patient")
DONOR_COLUMNS = (
    *(noun + suffix for noun in _DONORS for suffix in ("id", "")),
    *("brainid", "brnum", "brainnumber", "caseid", "projid"),
)
_CONTROL = re.compile(
    r"(?i)(healthy[ _-]?)?(controls?|ctr?l|con|healthy|normal|unaffected|untreated|reference|"
    r"baseline|wild[ _-]?type|wt|placebo|vehicle|none|no|false)"
)
# Alleles of one gene or several, as in Aa, T/t or AaBb; or one allele, unless it is a sex.
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1)+|[^\W\dfm]")
_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}


def column(adata: AnnData, name: str) -> pd.Series:
    """Return a column of `obs` that has a value for every sample."""
    require_choice("sample column", name, adata.obs.columns)
    values = adata.obs[name]
    if (absent := values.isna()).any():
        raise ValueError(
            f"Column {name!r} has no value for {listing(values.index[absent])}. "
            "Fill it in, or leave those samples out."
        )
    return values


def groups(adata: AnnData, name: str) -> pd.Categorical:
    """Return a column as groups, with its labels merged as by `as_groups`."""
    return as_groups(column(adata, name))


def as_groups(values: pd.Series) -> pd.Categorical:
    """Merge labels that differ only in case or spaces, under their commonest spelling.

    Genotypes such as AA, Aa and aa differ by case alone, and stay apart.
    """
    labels = pd.Categorical(values).remove_unused_categories()
    # A space between digits counts: "1 12" is not "11 2".
    keys = {x: re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", str(x)) for x in labels.categories}
    if not _are_genotypes(keys.values()):
        keys = {label: key.casefold() for label, key in keys.items()}
    else:
        keys = {x: k if _GENOTYPE.fullmatch(k.lower()) else k.casefold() for x, k in keys.items()}
    spelling: dict[str, str] = {}
    for label in labels.value_counts().sort_values(ascending=False, kind="stable").index:
        spelling.setdefault(keys[label], str(label).strip())
    merged = [spelling[keys[label]] for label in labels.categories]
    return pd.Categorical(
        [merged[code] if code >= 0 else None for code in labels.codes], list(dict.fromkeys(merged))
    )


def _are_genotypes(labels: Collection[str]) -> bool:
    """Tell whether case names alleles, as it does not in bases (CC, cc, CT) or plates (A, a, B)."""
    short = {label.lower() for label in labels if len(label) <= 2}
    alleles = [label for label in labels if _GENOTYPE.fullmatch(label.lower())]
    mixed = any(not (label.isupper() or label.islower()) for label in alleles)
    return mixed or (bool(alleles) and len(short) <= 1)


def usual_reference(levels: Sequence[str]) -> str:
    """Return the level that is a word such as "control", or else the first."""
    return next((level for level in levels if _CONTROL.fullmatch(level)), levels[0])


def control_first(table: pd.DataFrame) -> pd.DataFrame:
    """Make categoricals, the control first, of the text columns in which it would not sort first.

    Saving an AnnData turns text into sorted categoricals, which would turn their effects round.
    """
    table = table.copy()
    for name, values in list(table.items()):
        if pd.api.types.infer_dtype(values) == "string" and (
            levels := sorted(values.dropna().unique())
        ):
            first = usual_reference(levels)
            if first != levels[0]:
                table[name] = pd.Categorical(values, list(dict.fromkeys([first, *levels])))
    return table


def as_text(values: pd.Series) -> pd.Series:
    """Write names and codes as text, also where they were read as numbers. Missing ones stay so."""
    text = values.astype(str).str.strip()
    if pd.api.types.is_float_dtype(values):
        text = text.str.removesuffix(".0")
    return text.where(values.notna())


def plain_name(name: object) -> str:
    """Reduce a column's name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", str(name).lower())


def find(columns: Iterable[str], usual: Sequence[str]) -> str | None:
    """Return the column with the first of these plain names, if there is one."""
    by_plain = {plain_name(name): name for name in reversed(list(columns))}
    return next((by_plain[name] for name in usual if name in by_plain), None)


def choose(adata: AnnData, given: str | None, usual: Sequence[str]) -> str | None:
    """Return the column that the user named, or else the one with a usual name."""
    if given is None:
        return find(adata.obs.columns, usual)
    require_choice("sample column", given, adata.obs.columns)
    return given


def sexes(values: pd.Series) -> pd.Series:
    """Read f, Female or "sex: FEMALE" as F, and likewise M. Anything else is missing."""
    words = [str(value).rpartition(":")[2].strip().lower() for value in values]
    return pd.Series([_SEXES.get(word) for word in words], values.index, object)


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table that h5ad can hold: plain columns, with distinct names and no slashes."""
    columns: dict[str, pd.Series] = {}
    copies: dict[str, int] = {}
    for label, values in table.items():
        name = stem = str(label).replace("/", "_")
        while name in columns or name == "_index":
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        columns[name] = _storable(values)
    return pd.DataFrame(columns, table.index)


def _storable(values: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(values)
    if kind == "categorical":
        return values
    if kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if kind == "integer" and not values.hasnans:
        return values.astype("int64")
    if values.isna().all() or kind in ("integer", "floating", "mixed-integer-float"):
        numbers = values.astype("Float64").to_numpy(float, na_value=float("nan"))
        return pd.Series(numbers, values.index)
    return values.astype(str).astype(object).where(values.notna())
