"""`r.source` beside Rscript itself."""

import logging
import os
import subprocess
from pathlib import Path

import psutil
import pytest

import pybrainmix as pbm

pytestmark = pytest.mark.r

ARGS = ["two words", "--cutoff=0.05", "$(ls); 'é\"", "3"]
SCRIPTS = {
    "nested source": "cutoff <- 1; source('settings.R'); cutoff; f <- function() n <<- 2; f(); n",
    "printing": "x <- 1:3; x; invisible(x); (y <- 2); data.frame(a = 'é'); .Last.value; cat('end')",
    "arguments": "commandArgs(TRUE); grep('^--file=', commandArgs(), value = TRUE)",
    "main guard": "sys.nframe(); interactive(); environmentName(environment()); search()",
    "save.image": "a <- 1; .b <- 2; save.image(); rm(list = ls(all.names = TRUE)); load('.RData')\n"
    "ls(all.names = TRUE)",
    "classes": "setClass('A', list(x = 'numeric')); new('A', x = 1)\n"
    "print.b <- function(x) cat('b'); list(structure(1, class = 'b'))",
    "sink": "sink('log.txt'); 1; sink(); readLines('log.txt'); sink('left open.txt'); 2",
    "quit": ".Last <- function() cat('last'); f <- function() base::quit('no'); try(f()); 1",
    "profile": "getOption('lab'); Sys.getenv('R_PROFILE_USER', NA); ls(all.names = TRUE)",
    "handled": "tryCatch(warning('w'), warning = conditionMessage); try(stop('e'), TRUE); 1",
}


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("R_PROFILE_USER", raising=False)

    def write(code):
        Path("it's a script.R").write_text(code + "\n", "utf-8")
        return "it's a script.R"

    return write


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_prints_what_it_prints_under_rscript(r, script, capsys, name):
    r("1")  # R starts before there is a profile here
    Path("settings.R").write_text("cutoff <- 0.05\n")
    Path(".Rprofile").write_text("options(lab = 'ours')\n")
    path = script(SCRIPTS[name])
    expected = subprocess.check_output(["Rscript", path, *ARGS], encoding="utf-8")
    pbm.r.source(path, args=ARGS)
    assert capsys.readouterr().out == expected != ""


def test_nothing_reaches_the_next_script(r, script):
    state = (
        "state <- list(getOption('digits'), search(), Sys.getenv('LAB'), getwd(), RNGkind(), ls())"
    )
    before = pbm.r.source(script(state), "state")
    meddling = """options(digits = 3); library(splines); Sys.setenv(LAB = 'x'); setwd('..')
        RNGkind('Wichmann-Hill'); left <<- 1"""
    pbm.r.source(script(meddling))
    assert repr(pbm.r.source(script(state), "state")) == repr(before)
    assert r.holds("!exists('left') && getOption('digits') == 7")


@pytest.mark.usefixtures("bioconductor")
def test_inputs_and_outputs(script, raw):
    path = script("""
        kept <- cohort[, cohort$Age > age]
        summary <- list(n = ncol(kept), table = data.frame(label = "é"))
        older <- function() next_year()
        next_year <- function() age + 1
        quit()
        stop("not reached")""")
    made = pbm.r.source(path, ["kept", "summary", "older"], inputs={"cohort": raw, "age": 80})
    assert list(made["kept"].obs_names) == list(raw.obs_names[raw.obs["Age"] > 80])
    assert made["summary"]["table"]["label"].tolist() == ["é"]
    assert made["older"]()[0] == 81


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("f <- function() stop('no such luck'); f()", pbm.r.RError, "no such luck"),
        ("x <- (1 +", pbm.r.RError, "unexpected end of input"),
        ("quit(status = 3)", pbm.r.RError, "quit with status 3"),
        ("options(warn = 2); as.integer('a')", pbm.r.RError, "converted from warning"),
        ("library(notThere)", pbm.r.RSetupError, "notThere is not installed"),
        ("a <- b <- 1", pbm.r.RError, r"did not make x\. It made: a, b"),
    ],
)
def test_failures(script, code, error, message):
    with pytest.raises(error, match=message):
        pbm.r.source(script(code), "x")


def test_warnings_and_messages(script, caplog):
    caplog.set_level(logging.INFO, "pybrainmix")
    with pytest.warns(UserWarning, match="mind the gap"):
        pbm.r.source(script("message('step 1'); warning('mind the gap')"))
    assert "R: step 1" in caplog.messages


def test_ctrl_c_ends_the_script(r, script):
    r("1")
    children = psutil.Process().children()
    path = script(f"Sys.sleep(0.2); tools::pskill({os.getpid()}, tools::SIGINT); Sys.sleep(60)")
    with pytest.raises(KeyboardInterrupt):
        pbm.r.source(path)
    assert psutil.Process().children() == children


@pytest.mark.peers
@pytest.mark.usefixtures("peers")
def test_an_array_without_packages_goes_along(script, raw):
    channels = pbm.r.from_anndata(raw, cls="RGChannelSet")
    made = pbm.r.source(script("n <- nrow(minfi::preprocessRaw(x))"), "n", inputs={"x": channels})
    assert made["n"][0] == raw.n_vars
