import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from tests.support import as_adata, table

CUSTOM = {"per_count": 10, "pnthresh": 0.01, "perc": 5, "pthresh": 2}


@pytest.mark.parametrize(("case", "options"), [("default", {}), ("custom", CUSTOM)])
def test_thresholds_equal_watermelon(golden, engine, case, options):
    p, beads, samples, probes = (
        table(golden / "pfilter" / name)
        for name in (
            "detection_p.csv.gz",
            "beadcount.csv.gz",
            "kept_samples.csv",
            "kept_probes.csv.gz",
        )
    )
    kept = pbm.pp.pfilter(as_adata(p, detection_p=p, beads=beads), engine=engine, **options)
    assert list(kept.obs_names) == list(samples.index[samples[case]])
    assert list(kept.var_names) == list(probes.index[probes[case]])


def test_choices_on_idat_files(raw, golden, engine):
    kept = pbm.pp.pfilter(raw, engine=engine)
    samples = table(golden / "idat/expected/pfilter_samples.csv")["kept"]
    removed = table(golden / "idat/expected/pfilter_removed_probes.csv").index
    assert list(kept.obs_names) == list(samples.index[samples])
    assert set(raw.var_names) - set(kept.var_names) == set(removed)
    np.testing.assert_array_equal(kept.X, raw[kept.obs_names, kept.var_names].X)
    np.testing.assert_array_equal(kept.obsm["oob_red"], raw.obsm["oob_red"][samples])
    step = provenance.steps(kept)[-1]
    assert (step.engine, step.arguments["removed_samples"]) == (engine, ["9900110037_R05C01"])
    assert len(provenance.steps(raw)) == 1


def test_keeps_everything_when_nothing_fails(raw, engine):
    raw.layers["detection_p"][:] = 0
    raw.layers["beads"][:] = 10
    assert pbm.pp.pfilter(raw, engine=engine).shape == raw.shape


def test_refuses_to_remove_every_sample(raw):
    raw.layers["detection_p"][:] = 1
    with pytest.raises(ValueError, match="every sample"):
        pbm.pp.pfilter(raw)


def test_names_the_missing_layer(raw):
    del raw.layers["detection_p"]
    with pytest.raises(ValueError, match="detection_p"):
        pbm.pp.pfilter(raw)
