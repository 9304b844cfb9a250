"""What a user changes in R between export and import is kept, and is not normalised away."""

import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix.workflow import normalising

pytestmark = [pytest.mark.r, pytest.mark.usefixtures("bioconductor")]

EDITED = ["changes made in R"]


@pytest.fixture
def through_r(r, tmp_path):
    def through_r(adata, code):
        """Run code among the assays `a` and the object `x`, and read the saved result."""
        script = f"""a <- as.list(SummarizedExperiment::assays(x)); then <- identity
            {code}
            SummarizedExperiment::assays(x) <- a
            saveRDS(then(x), path, compress = FALSE)"""
        r(script, x=pbm.r.from_anndata(adata), path=tmp_path / "x.rds")
        return pbm.io.read_rds(tmp_path / "x.rds")

    return through_r


@pytest.mark.parametrize(
    "code",
    [
        "a$beta[2, 3] <- 0.123",
        "a$beta[2, 3] <- 0.123; then <- function(x) x[2:3, 3:1]",
        "a$beta[2, 3] <- 0.123; x@metadata$as_exported <- NULL",
        "a$beta[2, 3] <- 0.123; x@metadata <- list()",
    ],
    ids=["one value", "subset", "an earlier export", "another's object"],
)
def test_changed_betas_survive_the_pipeline(raw, through_r, code):
    back = through_r(raw, code)
    assert provenance.normalisations(back) == EDITED
    normalising.normalised(back, None, "native", None)
    assert back[raw.obs_names[2], raw.var_names[1]].X.item() == pytest.approx(0.123)


def test_stale_intensities_cannot_leave_as_a_methylset(raw, through_r):
    back = through_r(raw, "a$beta <- a$beta * 0.99")
    assert {"meth", "unmeth", "beads"} & set(back.layers) == {"beads"}


def test_betas_follow_changed_intensities(raw, through_r):
    back = through_r(raw, "a$meth <- a$meth * 2")
    np.testing.assert_allclose(back.X, 2 * raw.X / (1 + raw.X), atol=1e-6)
    assert provenance.normalisations(back) == EDITED


def test_a_normalisation_of_all_three_is_not_repeated(raw, through_r):
    back = through_r(raw, "a$meth <- a$meth + 9; a$beta <- a$meth / (a$meth + a$unmeth + 100)")
    assert provenance.normalisations(back) == EDITED
    np.testing.assert_array_equal(back.layers["meth"], raw.layers["meth"] + 9)


def test_masked_betas_stay_masked_and_the_data_stays_raw(raw, through_r):
    back = through_r(raw, "a$beta[2, 3] <- NA")
    assert provenance.normalisations(back) == []
    pbm.pp.dasen(back)
    assert np.isnan(back.X[2, 1])


@pytest.mark.parametrize(
    "code",
    ["then <- function(x) x[900:7, -2]", "then <- function(x) `colnames<-`(x, rev(colnames(x)))"],
    ids=["subset", "swapped names"],
)
@pytest.mark.parametrize("offset", [None, 100, 0])
def test_unchanged_values_raise_no_alarm(raw, through_r, code, offset):
    if offset is not None:
        pbm.pp.dasen(raw, offset=offset)
    back = through_r(raw, code)
    assert provenance.normalisations(back) == provenance.normalisations(raw)
    assert "meth" in back.layers


def test_betas_changed_before_export_are_not_laid_at_rs_door(raw, through_r):
    raw.X = raw.X**2
    back = through_r(raw, "")
    assert provenance.normalisations(back) == []
    np.testing.assert_array_equal(back.layers["meth"], raw.layers["meth"])


def test_a_real_methylumiset_is_raw(data):
    assert provenance.normalisations(pbm.io.read_rds(data / "robjects" / "melon.rda")) == []
