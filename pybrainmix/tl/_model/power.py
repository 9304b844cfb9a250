"""The smallest effect that a study can detect."""

import pandas as pd

from pybrainmix.tl._model.analysis import Analysis


def detectable_effects(analysis: Analysis, alpha: float, power: float) -> pd.DataFrame:
    """Return the table of `Fit.detectable`."""
    model = analysis.site_model()
    found = model.detectable(analysis.sample, [alpha, alpha / len(analysis.betas.probes)], power)
    effects = model.effects.ravel()
    table = pd.DataFrame(analysis.study.effect_names(effects))
    table["detectable_effect"], table["detectable_effect_genome_wide"] = found[effects].T
    if len(model.shared):
        table["detectable_shared_genome_wide"] = found[model.shared, 1].repeat(
            model.effects.shape[1]
        )
    return table
