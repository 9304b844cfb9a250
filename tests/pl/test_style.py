import io
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest

import pybrainmix as pbm
from pybrainmix.pl import cell_type_colors
from tests.pl.drawn import points


def test_a_cell_type_has_one_colour_under_all_its_names():
    for names in (
        ["neuron", "Neurons", "NeuNPos", "NeuN_pos"],
        ["glia", "NeuNNeg", "non-neuronal"],
        ["Oligodendrocyte", "NeuNNeg_SOX10Pos"],
        ["Microglia", "NeuNNeg_Sox10Neg_IRF8Pos"],
    ):
        assert len({cell_type_colors([name, "other"])[name] for name in names}) == 1


def test_types_in_one_figure_differ_whatever_their_order():
    names = ["neuron", "NeuNPos", "glia", "T", "B", "NK", "Mono", "Gran", "Astrocyte"]
    assert len(set(cell_type_colors(names).values())) == len(names)
    assert cell_type_colors(names) == cell_type_colors(names[::-1])


def test_a_subset_of_a_table_keeps_its_colour(sites, ax):
    renamed = sites.assign(cell_type=sites["cell_type"].cat.rename_categories(["a", "b"]))
    pbm.pl.qq(renamed[renamed["cell_type"] == "b"], ax=ax)
    assert len(points(ax, cell_type_colors("ab")["b"]))


def test_sorted_samples_take_their_types_colours(study, ax):
    nuclei = study.sorted(4).betas()
    pbm.pp.qc(nuclei)
    pbm.pl.components(nuclei, "cell_type", ax=ax)
    expected = nuclei.obs.query("cell_type == 'Neuron'")[["qc_pc1", "qc_pc2"]]
    np.testing.assert_allclose(points(ax, cell_type_colors(["neuron"])["neuron"]), expected)


@pytest.mark.parametrize("name", ["$a$", r"$\oops{$", "_hidden", "<b>x", r"a\$b"])
def test_names_are_drawn_as_they_stand(cohort, ax, name):
    cohort.obs["diagnosis"] = cohort.obs["diagnosis"].astype(str).replace("case", name)
    pbm.pl.site(cohort, cohort.var_names[0], "diagnosis", ax=ax)
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    assert name.replace("<", "&lt;").replace(">", "&gt;") + "</text>" in file.getvalue()


def test_a_new_figure_needs_no_display_and_changes_no_setting(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND"):
        monkeypatch.delenv(name, raising=False)
    script = """if True:
        import sys, matplotlib, pandas, pybrainmix as pbm
        rc = matplotlib.rcParams
        settings = lambda: {name: rc[name] for name in rc if name != "backend"}
        before = settings()
        qq = pbm.pl.qq
        assert "matplotlib.pyplot" not in sys.modules
        qq(pandas.DataFrame({"p_value": [0.1, 0.5]})).figure.draw_without_rendering()
        assert settings() == before
    """
    assert subprocess.run([sys.executable, "-W", "error", "-c", script]).returncode == 0
