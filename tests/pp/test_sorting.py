import numpy as np
import pytest

import pybrainmix as pbm


def failed(adata, **options):
    pbm.pp.check_sorting(adata, "CellType", donor="SampleID", **options)
    return set(adata.obs_names[~adata.obs["qc_sorting_pass"]])


def test_real_fractions_pass(flow_sorted, tmp_path):
    assert failed(flow_sorted) == set()
    flow_sorted.write_h5ad(tmp_path / "sorted.h5ad")


def test_published_rule(flow_sorted):
    """Against the method written out, sample by sample."""
    found = failed(flow_sorted, min_mixing=None)
    expected = {}
    for _, fraction in flow_sorted.obs.groupby("CellType", observed=True):
        pcs = fraction[["qc_sorting_pc1", "qc_sorting_pc2"]]
        core = [
            n
            for n in pcs.index
            if (abs(pcs.loc[n] - pcs.drop(n).mean()) <= 1.5 * pcs.drop(n).std()).all()
        ]
        expected |= (abs(pcs - pcs.loc[core].mean()) / pcs.loc[core].std()).max(axis=1).to_dict()
    assert flow_sorted.obs["qc_sorting_max_sd"].to_dict() == pytest.approx(expected)
    assert found == {name for name, value in expected.items() if value > 2}
    assert len(found) == 16


@pytest.mark.parametrize("pair", [["813_N", "1740_G"], ["813_N", "813_G"]])
def test_two_swapped_labels_are_found(flow_sorted, pair):
    truth = list(flow_sorted.obs.loc[pair, "CellType"])
    flow_sorted.obs.loc[pair, "CellType"] = truth[::-1]
    assert failed(flow_sorted) == set(pair)
    assert list(flow_sorted.obs.loc[pair, "qc_sorting_nearest"]) == truth


def test_a_failed_sort_fails_its_donor(flow_sorted):
    rows = flow_sorted.obs_names.get_indexer(["529_N", "529_G"])
    flow_sorted.X[rows] = np.array([[0.7, 0.3], [0.3, 0.7]]) @ flow_sorted.X[rows]
    assert failed(flow_sorted) == {"529_N", "529_G"}
    assert list(np.flatnonzero(~flow_sorted.obs["qc_sorting_donor_pass"])) == sorted(rows)
    np.testing.assert_allclose(flow_sorted.obs["qc_sorting_mixing"].iloc[rows], 0.3, atol=0.06)


def test_gaps_do_not_look_like_mixing(flow_sorted):
    flow_sorted.X[0, ::2] = np.nan
    assert failed(flow_sorted) == set()


def test_a_mislabelled_fraction_among_three_types():
    adata = pbm.datasets.simulate(4, 4000).sorted(8).betas()
    labels = list(adata.obs["cell_type"])
    truth, labels[2] = labels[2], next(label for label in labels if label != labels[2])
    adata.obs["cell_type"] = [*labels[:-1], "MethControl"]
    with pytest.warns(UserWarning, match="not judged: MethControl"):
        pbm.pp.check_sorting(adata)
    assert list(np.flatnonzero(~adata.obs["qc_sorting_pass"])) == [2]
    assert adata.obs["qc_sorting_nearest"].iloc[2] == truth


def test_one_type_is_refused(flow_sorted):
    with pytest.raises(ValueError, match="two types in column 'diag'"):
        pbm.pp.check_sorting(flow_sorted, "diag")
