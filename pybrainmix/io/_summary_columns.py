"""The names that other programs give to a site's statistics, and what follows from them."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from pybrainmix._core import obs
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.messages import listing, log, require_choice, warn
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix._stats.model.normal_scores import t_of_z
from pybrainmix.io._table_names import BUILD, CHROM, POS, PROBE, PROBE_IDS

# Plain names, as `obs.plain_name` gives them, the preferred first.
TEXT = {
    "probe": ("probe", "markername", *PROBE_IDS, "marker", "site", "cpgsite", "rownames"),
    "stratum": ("stratum",),
    "cell_type": ("celltype",),
    "contrast": ("contrast",),
    "chrom": CHROM,
    "gene": ("gene", "ucscrefgenename", "genesymbol", "genename", "symbol"),
    "older_name": ("oldername",),
}
RECORD = {"model": ("model",), "scale": ("scale",), "array": ("array",), "genome_build": BUILD}
"""Columns that hold one value, which describes the whole table."""
NUMBERS = {
    "estimate": ("estimate", "logfc", "effect", "coefficient", "coef", "effectsize", "beta"),
    "se": ("se", "stderr", "coefficientse", "stderror", "standarderror", "sebeta", "betase"),
    "t": ("t", "tstatistic", "tvalue", "tstat", "statistic", "z", "zscore", "zvalue"),
    "df": ("df", "dftotal"),
    "p_value": ("pvalue", "pval", "p", "prt"),
    "n": ("n", "totalsamplesize", "samplesize", "nsamples", "nforprobe"),
    "pos": POS,
    "mean": ("aveexpr",),
    **{
        name: (obs.plain_name(name),)
        for name in ("p_joint", "p_overall", "estimate_shared", "se_shared", "df_shared")
    },
}

_CHOICES = {"model": ("M1", "M2", "M3"), "scale": ("beta", "m")}
_TELLING_ROWS, _MOST_DF = 500, 1e5


def recognise(header: Iterable[object], chosen: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return the table's own name for each of our columns that it has."""
    names, usual = list(map(str, header)), TEXT | RECORD | NUMBERS
    for ours, theirs in (chosen or {}).items():
        require_choice("statistic", ours, usual)
        require_choice("column", theirs, names)
    free = [name for name in names if name not in (chosen or {}).values()]
    found = {ours: obs.find(free, plain) for ours, plain in usual.items()}
    return {ours: theirs for ours, theirs in found.items() if theirs} | dict(chosen or {})


def are_probes(names: Iterable[object]) -> bool:
    """Tell whether most of some names are those of probes."""
    matches = [bool(PROBE.fullmatch(str(name))) for name in names]
    return 2 * sum(matches) > len(matches)


def renamed(table: pd.DataFrame, chosen: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Return the columns that are known, under our names. The probes may be in the index."""
    table = table.rename(columns=str)
    known = recognise(table.columns, chosen)
    result = pd.DataFrame({ours: table[theirs] for ours, theirs in known.items()}, table.index)
    if "probe" not in known:
        candidates = [table.index, *(column for _, column in table.items())]
        probes = next((each for each in candidates if are_probes(each[:100])), table.index)
        if not pd.api.types.is_numeric_dtype(probes):
            result.insert(0, "probe", np.asarray(probes))
    result.attrs = dict(table.attrs)
    return result


def with_record(table: pd.DataFrame, source: object) -> pd.DataFrame:
    """Move the columns that describe the whole table to `attrs`, which CSV files lose."""
    columns = [key for key in RECORD if key in table]
    if not columns:
        return table
    result = table.drop(columns=columns)
    for key in columns:
        values = list(map(str, table[key].dropna().unique()))
        if key == "genome_build":
            values = list({build_named_in(f"hg{x}" if x.isdecimal() else x) for x in values})
        values = [x for x in values if x in _CHOICES.get(key, values) and x != UNKNOWN]
        if len(values) > 1 and key != "array":
            raise ValueError(f"{source} has rows of the {key} {listing(values)}. Keep one.")
        if len(values) == 1:
            result.attrs.setdefault(key, values[0])
    return result


def completed(table: pd.DataFrame, source: object) -> pd.DataFrame:
    """Work out `se`, `df` and the scale, where a renamed table only implies them."""
    if "estimate" not in table or not {"se", "t", "p_value"} & set(table):
        raise ValueError(
            f"{source} lacks {'se' if 'estimate' in table else 'estimate'}. Pooling needs each "
            "site's effect (estimate, logFC, Effect or coefficient) and its standard error, t or "
            "p-value. For METAL, use SCHEME STDERR."
        )
    values = {name: numbers(table, name, source) for name in NUMBERS}
    estimate, se, t, p = (values[name] for name in ("estimate", "se", "t", "p_value"))
    if ((p < 0) | (p > 1)).any():
        raise ValueError(
            f"{source} has p-values outside 0 to 1. Check that they are no logarithms."
        )
    # METAL prints four decimals, which leave a small standard error one digit or none.
    rounded = "se" in table and np.array_equal(se, se.round(4), equal_nan=True)
    table = table.drop(columns="mean", errors="ignore")
    with np.errstate(divide="ignore", invalid="ignore"):
        if "df" not in table and "p_value" in table and {"se", "t"} & set(table):
            exact = t if "t" in table else np.where(rounded & (se < 0.005), np.nan, estimate / se)
            if np.isfinite(df := _implied_df(exact, p, source)):
                log.info("The p-values of %s imply %.1f degrees of freedom.", source, df)
                values["df"] = table["df"] = df + _missed(values["n"], exact)
        df_or_normal = np.where(np.isnan(values["df"]), np.inf, values["df"])
        if "t" not in table:
            t = t_of_z(-ndtri(p / 2), df_or_normal)
        implied = np.abs(estimate / t)
    if "se" not in table:
        table["se"] = np.where(np.isfinite(implied) & (implied > 0), implied, np.nan)
    elif rounded:
        better = (se < 0.005) & (np.abs(t) > 1) & (np.abs(implied - se) <= 1e-4) & (implied > 0)
        table["se"] = np.where(better, implied, se)
    if (values["mean"] < -0.5).any():
        table.attrs.setdefault("scale", "m")
    elif np.isfinite(values["mean"]).sum() >= 100 and not (values["mean"] > 1.5).any():
        table.attrs.setdefault("scale", "beta")
    return table


def numbers(table: pd.DataFrame, column: str, source: object) -> Array:
    """Return a column as floats, all NaN if the table lacks it."""
    if column not in table:
        return np.full(len(table), np.nan)
    try:
        return table[column].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{source} has text in its column {column!r}.") from error


def _telling(t: Array) -> Array:
    """Return the rows of the largest statistics, whose p-values depend most on the df."""
    size = np.where(np.abs(t) < 30, np.abs(t), 0)
    return np.argsort(-size)[: min(_TELLING_ROWS, np.count_nonzero(size > 0.5))]


def _implied_df(t: Array, p: Array, source: object) -> float:
    """Return the degrees of freedom that turn t into p, infinite for normal statistics."""
    rows = _telling(np.where(p > 0, t, np.nan))
    if not len(rows):
        return np.inf
    t, p = np.abs(t[rows]), p[rows]
    low, width = np.zeros(len(rows)), np.log(10 * _MOST_DF)
    for _ in range(50):
        width /= 2
        low += width * (2 * stdtr(np.exp(low + width), -t) > p)
    df = float(np.exp(np.median(low)))
    if np.median(np.abs(np.log(2 * stdtr(df, -t) / p))) > np.log(2):
        warn(
            f"The p-values of {source} do not follow from its effects and standard errors, so they "
            "are not used. Check that they are the unadjusted ones."
        )
        return np.inf
    # Rounding scatters the answers for normal statistics to both sides of infinity.
    return df if np.exp(np.quantile(low, 0.75)) < _MOST_DF else np.inf


def _missed(n: Array, t: Array) -> Array:
    """Return the change in df at the sites that have fewer samples than most, or more."""
    usual = n[_telling(t)]
    return np.zeros(len(n)) if np.isnan(usual).all() else np.nan_to_num(n - np.nanmedian(usual))
