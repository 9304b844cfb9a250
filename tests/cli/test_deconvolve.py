import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import pybrainmix as pbm
from pybrainmix.cli.deconvolve import deconvolve
from tests.support import table

app = typer.Typer()
app.command()(deconvolve)


def run(*arguments):
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, simulation = tmp_path_factory.mktemp("study"), pbm.datasets.simulate(6, 3000)
    simulation.write_idat(folder / "idats")
    simulation.betas().write_h5ad(folder / "betas.h5ad")
    simulation.panel.write(folder / "panel.json")
    return folder, simulation.proportions


def test_from_idat_files(study, tmp_path):
    folder, truth = study
    given = "--panel", folder / "panel.json", "--manifest", folder / "idats" / "manifest.csv"
    run(folder / "idats", *given, "--constraint", "sum_to_one", "--out", tmp_path)
    proportions, fit = (table(tmp_path / name) for name in ("proportions.csv", "fit.csv"))
    pd.testing.assert_frame_equal(proportions, truth, atol=0.05, check_names=False)
    for cell_type, values in proportions.items():
        assert values.between(fit[f"{cell_type}:lower"], fit[f"{cell_type}:upper"]).all()


@pytest.mark.filterwarnings("ignore:CETYGO exceeds")
def test_a_table_and_a_table_of_means_give_epidish(golden, tmp_path):
    folder, out = golden / "deconv", tmp_path / "new" / "result.csv"
    run(
        folder / "bulk.csv.gz",
        "--panel",
        folder / "coef_both.csv.gz",
        "--method",
        "rpc",
        "--out",
        out,
    )
    expected = table(folder / "epidish_rpc.csv")
    np.testing.assert_allclose(table(out)[expected.columns], expected, atol=1e-6)
    assert "cetygo" in table(out)


@pytest.mark.filterwarnings("ignore:CETYGO exceeds", "ignore:Under half")
def test_all_models_from_an_r_file(answers, data, tmp_path):
    run(data / "downloads" / "pfcdata.rda", "--panel", "all", "--out", tmp_path)
    expected = table(answers / "cetygo_real" / "brain_ANOVA_panel3.csv")
    best, models = (table(tmp_path / name) for name in ("best_estimates.csv", "models.csv"))
    np.testing.assert_allclose(best["SATB2Pos"], expected["SATB2Pos"], atol=1e-5)
    np.testing.assert_allclose(models["brain-3-anova:cetygo"], expected["CETYGO"], atol=1e-5)


def test_earlier_results_need_force(study, tmp_path):
    folder, _ = study
    arguments = folder / "betas.h5ad", "--panel", folder / "panel.json", "--out", tmp_path
    (tmp_path / "models.csv").write_text("earlier")
    with pytest.raises(FileExistsError, match="Earlier results"):
        run(*arguments)
    run(*arguments, "--force")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit.csv", "proportions.csv"]


def test_the_panel_is_checked_before_the_input_is_read(study, tmp_path):
    folder, _ = study
    with pytest.raises(ValueError, match="holds only means"):
        run("absent", "--panel", folder / "panel.json", "--method", "gls", "--out", tmp_path)
