"""Whether the design can be trusted, and what effect the study could have seen."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pybrainmix._core.messages import listing
from pybrainmix._stats.model.power import noncentrality
from pybrainmix.tl._biology.hits import KEYS
from pybrainmix.workflow import strata
from pybrainmix.workflow.effects import Tested
from pybrainmix.workflow.report.tables import ALPHA, Finding, joined, unit

_POWER = 0.8
_OWN, _SHARED = "detectable_effect_genome_wide", "detectable_shared_genome_wide"
_MOST_NAMED = 4
_ADVICE = {
    "inflated": "From 1.20 on, suspect a missing covariate or batch, or else widespread effects.",
    "somewhat inflated": "From 1.10 on, weak hits are less sure than their p-values say.",
    "deflated": "At 0.80 or less the tests are too cautious, and may miss real effects.",
    "somewhat deflated": "At 0.90 or less the tests are a little cautious.",
}


def degree(factor: float) -> str:
    """Put an inflation factor in words, as it is printed to two decimals. Near 1 it has none."""
    shown = float(f"{factor:.2f}")
    reached = shown >= 1.2, shown >= 1.1, shown <= 0.8, shown <= 0.9
    return next((word for word, holds in zip(_ADVICE, reached, strict=True) if holds), "")


def inflation(
    factors: Mapping[str, float],
    topic: str = "Inflation",
    whose: str = "The",
    section: str = "sites",
) -> Finding:
    """Judge the inflation factors of some analyses, by the worst of them."""
    if not (known := {name: x for name, x in factors.items() if not np.isnan(x)}):
        doubt = "no probe could be tested"
        return Finding(topic, section, "check", "No probe could be tested.", doubt=doubt)
    lines = [f"{x:.2f} in {name}" for name, x in known.items()]
    details = [f"λ is {line}" for line in lines] * (len(lines) > _MOST_NAMED)
    reach = f"runs from {min(known.values()):.2f} to {max(known.values()):.2f}"
    values = f"λ {reach}" if details else f"λ is {joined(lines)}"
    words = {name: degree(x) for name, x in known.items()}
    if not (worst := next((word for word in _ADVICE if word in words.values()), "")):
        headline = f"{whose} p-values are spread about as chance predicts."
        return Finding(topic, section, "ok", headline, f"{values}, where 1 is ideal.", details)
    where = [name for name, word in words.items() if word == worst]
    claim = f"{whose} p-values are {worst}" + f" in {listing(where, 3)}" * (len(where) < len(known))
    text = f"{values}, where 1 is ideal. {_ADVICE[worst]}"
    if worst.endswith("deflated"):
        return Finding(
            topic, section, "check" if worst == "deflated" else "note", f"{claim}.", text, details
        )
    doubt = f"{claim[0].lower()}{claim[1:]} (λ = {max(known.values()):.2f})"
    return Finding(topic, section, "check", f"{claim}.", text, details, doubt)


def verdict(findings: Sequence[Finding], unchecked: str) -> Finding:
    """Sum up the checks. `unchecked` says what none of them looked at."""
    doubts = [each.doubt for each in findings if each.doubt]
    others = [each.topic.lower() for each in findings if each.status == "check" and not each.doubt]
    look = f"Read {'also ' * bool(doubts)}what is marked below on {joined(others)}. " * bool(others)
    if doubts:
        text = f"{'; '.join(doubts)}. {look}{unchecked}"
        return Finding("Trust", "checks-made", "check", "Treat these results with caution:", text)
    headline = "No check that was made points to false hits."
    spread = next(each for each in findings if each.topic == "Inflation")
    text = f"{spread.headline} {look}{unchecked}"
    return Finding("Trust", "checks-made", "ok", headline, text)


def analysis_names(keys: pd.DataFrame) -> pd.Series:
    """Name analyses by their cell type, their stratum and, if there are several, their contrast."""
    names = strata.named(keys)
    if keys["contrast"].nunique() == 1:
        return names
    return names + " (" + keys["contrast"].astype(str) + ")"


def detectable_in(tested: Tested) -> pd.DataFrame:
    """Return what the fit could have found, with sorted types named as in its tables."""
    return strata.labelled(tested.fit.detectable(power=_POWER), tested.adata.obs, tested.analysis)


def detectable_from(sites: pd.DataFrame) -> pd.DataFrame:
    """Return the same where there is no fit, from each analysis's median standard error."""
    keys = [name for name in KEYS if name in sites]
    measures = [name for name in ("p_value", "se", "df", "se_shared") if name in sites]
    analyses = sites.groupby(keys, observed=True)[measures]
    n_tests = analyses.count()["p_value"].to_numpy()
    typical = analyses.median().reindex(columns=["se", "df", "se_shared"])
    df = typical["df"].to_numpy(float, na_value=np.inf)
    reach = noncentrality(ALPHA / np.maximum(n_tests, 1), _POWER, df)
    sizes = {_OWN: reach * typical["se"], _SHARED: reach * typical["se_shared"]}
    return pd.DataFrame(sizes).reset_index()


def power(detectable: pd.DataFrame, sites: pd.DataFrame) -> Finding:
    """Say what effect the study had a good chance to find."""
    if not sites["p_value"].count() or (table := detectable.dropna(subset=_OWN)).empty:
        return Finding("Power", "", "check", "No probe could be tested, so nothing could be seen.")
    variable, names = sites.attrs.get("variable"), analysis_names(table)
    per_unit = bool((table["contrast"] == variable).all())
    # Between groups, a beta cannot differ by more than 1.
    limit = 1 if unit(sites) == "beta" and not per_unit else np.inf
    within, chance = table[_OWN] < limit, f"an {_POWER:.0%} chance"
    lines = [
        f"{x:#.2g} in {name}" for x, name in zip(table[_OWN][within], names[within], strict=True)
    ]
    details = lines * (len(lines) > _MOST_NAMED)
    sizes = _reach(table[_OWN][within]) if details else joined(lines)
    what = f"a difference in {unit(sites)}" + f", per unit of {variable}," * per_unit
    said = [f"At a typical site, the study had {chance} to find {what} of {sizes}."] * bool(lines)
    if not within.all():
        where = listing(list(names[~within]), _MOST_NAMED)
        said.append(
            f"In {where}, the samples are too few to give any effect {chance} of being found."
        )
    if _SHARED in table and len(shared := table[_SHARED][table[_SHARED] < limit]):
        said.append(f"For a change that all cell types share, {_reach(shared)} would do.")
    said += ["A difference of 0.01 is one percentage point of methylation."] * (
        unit(sites) == "beta"
    )
    said.append(
        "This holds at Bonferroni's threshold for all sites. Smaller effects may well have been "
        "missed, so a site without a hit may still have changed."
    )
    return Finding("Power", "", "note", said[0], " ".join(said[1:]), details)


def _reach(sizes: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{x:#.2g}" for x in (sizes.min(), sizes.max())))
