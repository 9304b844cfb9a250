import json
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from tests.panels.references import Tissue

MEANS = pd.DataFrame(
    np.random.default_rng(0).random((8, 3)).round(3),
    [f"cg0000000{i}" for i in range(8)],
    ["NeuN+", "NeuN-/SOX10+", "Rest"],
)


@pytest.mark.parametrize(
    ("method", "name"), [("auto", "p.json"), ("anova", "p.json.gz"), ("regions", "panel")]
)
def test_a_panel_comes_back_whole(tmp_path, method, name):
    tissue = Tissue(2, 0.01)
    described = {"classes": {"type0": "neuron", "type1": "glia"}, "labels": {"type0": 'Nervé "1"'}}
    panel = pbm.panels.train(tissue.sorted(8), "cell_type", method=method, **described)
    panel.write(tmp_path / name)
    again = pbm.panels.read(tmp_path / name)
    for field in fields(panel):
        ours, theirs = getattr(again, field.name), getattr(panel, field.name)
        if isinstance(theirs, pd.DataFrame):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
        else:
            assert ours == theirs
    (first, _), second = (bulk := tissue.bulk(3)), bulk[0].copy()
    pbm.tl.deconvolve(first, panel)
    pbm.tl.deconvolve(second, str(tmp_path / name))
    assert first.obsm["proportions_upper"].equals(second.obsm["proportions_upper"])


def test_newer_and_damaged_files_are_refused(tmp_path):
    path = tmp_path / "panel.json"
    pbm.panels.Panel(MEANS).write(path)
    text = path.read_text()
    path.write_text(json.dumps(json.loads(text) | {"version": 2}))
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        pbm.panels.read(path)
    path.write_text(text[:-40])
    with pytest.raises(ValueError, match="not a whole panel file"):
        pbm.panels.read(path)


@pytest.mark.parametrize(
    "text",
    [
        MEANS.to_csv(),
        MEANS.to_csv(sep="\t", index_label=False),
        "\ufeffMy panel\r\n\r\n" + MEANS.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        MEANS.reset_index(names="probe").to_csv(),
        MEANS.assign(probe=MEANS.index).to_csv(index=False),
    ],
    ids=["csv", "write.table", "spreadsheet", "row numbers", "names last"],
)
def test_tables_of_means(tmp_path, text):
    path = tmp_path / "means.txt"
    path.write_bytes(text.encode())
    pd.testing.assert_frame_equal(pbm.panels.read(path).means, MEANS)


def test_a_workbook_of_means(tmp_path):
    MEANS.to_excel(tmp_path / "means.xlsx")
    pd.testing.assert_frame_equal(pbm.panels.read(tmp_path / "means.xlsx").means, MEANS)


@pytest.mark.parametrize(
    ("lacking", "message"), [("header", "names the cell types"), ("index", "probe's name")]
)
def test_a_table_without_names_is_refused(tmp_path, lacking, message):
    MEANS.to_csv(tmp_path / "means.csv", **{lacking: False})
    with pytest.raises(ValueError, match=message):
        pbm.panels.read(tmp_path / "means.csv")


def test_the_jaffe_reference(data):
    panel = pbm.panels.read(data / "downloads" / "cellComp_estimates_cellLines_NeuNs.rda")
    assert panel.cell_types == ["ES", "NPC", "DA_NEURON", "NeuN_pos", "NeuN_neg"]
    assert len(panel.means) == 405
    assert panel.means.loc["cg26166817", "NPC"] == pytest.approx(0.908612, abs=1e-6)
    with pytest.raises(ValueError, match="holds no matrix"):
        pbm.panels.read(data / "downloads" / "flowSorted.RData")
