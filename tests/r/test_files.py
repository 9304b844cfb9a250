"""Objects that R makes on the spot, read from a file and from the session through one mapping."""

import numpy as np
import pandas as pd
import pytest

import pybrainmix as pbm
from pybrainmix._core import provenance
from pybrainmix._robjects.files import read_objects

pytestmark = pytest.mark.r

BETAS = pd.DataFrame(
    [[0.1, 0.2, np.nan], [0.4, 0.5, 0.6]], ["a", "b"], ["cg1", "cg2", "cg3"], dtype=np.float32
)
MATRIX = (
    'm <- matrix(c(.1, .2, NA, .4, .5, .6), 3, dimnames = list(paste0("cg", 1:3), c("a", "b")))'
)
SE = "SummarizedExperiment::SummarizedExperiment"
# The slots of a minfi object, under a class whose package need not exist.
POSING = """
pose <- function(x, class, ...) {
  slots <- list(...)
  for (name in names(slots)) attr(x, name) <- slots[[name]]
  attr(x, "class") <- structure(class, package = "absent")
  x
}
"""


@pytest.fixture(params=["file", "session"])
def convert(request, r, tmp_path):
    def convert(code, **options):
        code = f"{MATRIX}\n{POSING}\n{code}"
        if request.param == "session":
            return pbm.r.to_anndata(r(code), **options)
        r(f"saveRDS({{{code}}}, path)", path=tmp_path / "x.rds")
        return pbm.io.read_rds(tmp_path / "x.rds", **options)

    return convert


@pytest.fixture
def workspace(r, tmp_path):
    def save(code):
        path = tmp_path / "x.RData"
        r(f"local({{{MATRIX}\n{code}\nsave(list = ls(), file = path)}})", path=path)
        return path

    return save


@pytest.mark.usefixtures("bioconductor")
@pytest.mark.parametrize(
    "code",
    [
        "m",
        "t(m)",
        "as.data.frame(m)",
        "data.frame(ID = rownames(m), m, row.names = NULL)",
        "rbind(m, `NA` = NA, NA.1 = NA)",
        f"{SE}(m)",
        f"{SE}(list(counts = m * 0, Beta = m))",
        f"{SE}(list(M = log2(m / (1 - m))))",
        f"{SE}(list(Meth = m * 50, Unmeth = (1 - m) * 50))",
        "Biobase::ExpressionSet(m)",
        f"pose({SE}(list(Beta = m)), 'CohortSet')",
        """apply(m, 2, simplify = FALSE, function(x) structure(class = c("SigDF", "data.frame"),
            data.frame(Probe_ID = names(x), MG = NA_real_, MR = NA_real_, UG = x * 50,
            UR = (1 - x) * 50, col = "2", mask = FALSE)))""",
        f"pose({SE}(list(M = log2(m / (1 - m)))), 'RatioSet')",
        "pose(Biobase::ExpressionSet(log2(m / (1 - m))), 'MethyLumiM')",
        "pose(Biobase::ExpressionSet(m), 'MethylSet', assayData = list(Meth = m, Unmeth = 1 - m))",
    ],
)
def test_every_layout_gives_the_same_betas(convert, code):
    pd.testing.assert_frame_equal(convert(code).to_df(), BETAS, atol=1e-6)


@pytest.mark.usefixtures("bioconductor")
@pytest.mark.parametrize("cls", ["RangedSummarizedExperiment", "GenomicMethylSet"])
def test_ranges_and_their_build(convert, cls):
    adata = convert(f"""
        at <- GenomicRanges::GRanges(c("2:5-6", "2:9-10", "X:7-8"), gc = 1:3)
        GenomeInfoDb::genome(at) <- "GRCh38"
        pose({SE}(list(Meth = m, Unmeth = 1 - m), rowRanges = at), "{cls}")
    """)
    expected = {"gc": [1, 2, 3], "chrom": ["chr2", "chr2", "chrX"], "pos": [5, 9, 7]}
    assert adata.var.to_dict("list") == expected
    assert provenance.info(adata)["genome_build"] == "hg38"


@pytest.mark.usefixtures("bioconductor")
@pytest.mark.parametrize(
    ("slots", "expected"),
    [
        ("preprocessMethod = c(rg.norm = 'dasen (wateRmelon)', minfi = '1.49')", ["dasen"]),
        ("preprocessMethod = c('Noob, dyeCorr=TRUE', 'Funnorm, nPCs=2')", ["noob", "funnorm"]),
        ("preprocessMethod = c(rg.norm = 'noob, dasen (pybrainmix)')", ["noob", "dasen"]),
        ("preprocessMethod = 'our own way'", ["our own way"]),
        ("preprocessMethod = c(rg.norm = 'Raw (no normalization or bg correction)')", []),
        ("history = data.frame(command = 'Normalized with nasen method (wateRmelon)')", ["nasen"]),
        ("""history = data.frame(command = 'methylumiR("for_dasen.txt")')""", []),
    ],
)
def test_what_r_has_done_is_remembered(convert, slots, expected):
    adata = convert(f"pose({SE}(list(Meth = m, Unmeth = m)), 'MethylSet', {slots})")
    assert provenance.normalisations(adata) == expected


@pytest.mark.parametrize(("code", "scale"), [("log2(m / (1 - m))", "m"), ("m * 100", "percent")])
def test_another_scale_must_be_declared(convert, code, scale):
    with pytest.raises(ValueError, match=f"scale='{scale}'"):
        convert(code)
    pd.testing.assert_frame_equal(convert(code, scale=scale).to_df(), BETAS, atol=1e-6)


@pytest.mark.usefixtures("bioconductor")
@pytest.mark.parametrize(
    ("code", "message"),
    [
        (f"pose({SE}(list(M = m, Cov = m)), 'BSseq')", "class BSseq. Known are .*MethylSet"),
        (f"{SE}(list(M = m, Cov = m))", "which assay .* M, Cov"),
        (f"{SE}(unname(m))", "no probe names"),
        ("unname(m)", "lacks the names"),
        ("`rownames<-`(m[1:2, ], c('cg1', 'cg1'))", "more than once: cg1"),
        ("data.frame(m, gene = 'A')", "gene hold no numbers"),
        ("function(x) x", "class closure"),
    ],
)
def test_what_cannot_be_read_is_explained(convert, code, message):
    with pytest.raises(ValueError, match=message):
        convert(code)


def test_hdf5_backed_assays(r, tmp_path):
    r.require("HDF5Array")
    folder = tmp_path / "saved"
    code = f"{MATRIX}; HDF5Array::saveHDF5SummarizedExperiment({SE}(list(beta = m)), folder)"
    saved = r(code, folder=folder)
    for adata in (pbm.io.read_rds(folder), pbm.r.to_anndata(saved)):
        pd.testing.assert_frame_equal(adata.to_df(), BETAS)

    r("saveRDS(x[3:2, 2], path)", x=saved, path=tmp_path / "part.rds")
    pd.testing.assert_frame_equal(
        pbm.io.read_rds(tmp_path / "part.rds").to_df(), BETAS.iloc[1:, :0:-1]
    )

    halved = r(f"{SE}(list(beta = SummarizedExperiment::assay(x) / 2))", x=saved)
    pd.testing.assert_frame_equal(pbm.r.to_anndata(halved).to_df(), BETAS / 2)
    r("saveRDS(x, path)", x=halved, path=tmp_path / "halved.rds")
    with pytest.raises(ValueError, match="only R can compute"):
        pbm.io.read_rds(tmp_path / "halved.rds")


def test_the_data_is_found_in_a_cluttered_workspace(workspace):
    path = workspace("""
        pheno <- data.frame(id = c("b", "c", "a"), age = c(2, 3, 1), Slide = 207961480012)
        genes <- data.frame(name = "APP")
        fit <- lm(age ~ 1, pheno)
        compiled <- compiler::cmpfun(function(x, ...) for (i in x) if (i) function() sum(i, 1))
        loop <- new.env(); loop$self <- loop
        odds <- list(as.raw(1), 1i, quote(a), expression(1), sum, globalenv(), asNamespace("stats"))
        person <- setRefClass("Person", list(age = "numeric"), where = loop)$new(age = 1)
        for (i in 1:2000) assign(paste0("v", i), i)
    """)
    adata = pbm.io.read_rds(path)
    assert adata.obs[["age", "slide"]].to_numpy().tolist() == [
        [1, "207961480012"],
        [2, "207961480012"],
    ]


def test_choices_are_left_to_the_user(workspace):
    path = workspace(
        "p <- m; old <- data.frame(id = 'a', x = 1); new <- data.frame(x = 2:3, id = colnames(m))"
    )
    with pytest.raises(ValueError, match=r"m \(double matrix\), p \(double matrix\)"):
        pbm.io.read_rds(path)
    with pytest.raises(ValueError, match=r"new, old all describe.*samples="):
        pbm.io.read_rds(path, name="m")
    assert pbm.io.read_rds(path, name="m", samples="new").obs["x"].tolist() == [2, 3]


def test_awkward_columns_survive_h5ad(workspace, tmp_path):
    adata = pbm.io.read_rds(
        workspace("""
        pheno <- data.frame(`N/G` = 1:2, x = 1, x = 2, check.names = FALSE, row.names = colnames(m))
        pheno$blank <- NA_character_
        pheno$when <- as.POSIXct(c("2020-06-01 12:30", NA), tz = "Europe/London")
        pheno$died <- strptime(c("3/2/1999", NA), "%d/%m/%Y")
        pheno$pmi <- as.difftime(c(1.5, NA), units = "hours")
        pheno$pcs <- cbind(one = 1:2, two = 3:4)
        pheno$drugs <- list(c("a", "b"), NULL)
    """)
    )
    adata.write_h5ad(tmp_path / "x.h5ad")
    assert adata.obs.loc["a"].dropna().to_dict() == {
        "N_G": 1,
        "x": 1,
        "x_2": 2,
        "when": "2020-06-01T12:30:00+01:00",
        "pmi": "P0DT1H30M0S",
        "pcs.one": 1,
        "pcs.two": 3,
        "drugs": "a;b",
        "died": "1999-02-03",
    }


def test_a_table_without_names_is_not_joined_by_position(workspace):
    with pytest.warns(UserWarning, match="No phenotypes were read"):
        assert pbm.io.read_rds(workspace("pheno <- data.frame(age = 1:2)")).obs.columns.empty


def test_code_in_a_file_is_not_run(r, tmp_path):
    path, witness = tmp_path / "x.RData", tmp_path / "witness"
    code = """delayedAssign("later", file.create(witness))
        save(m, later, file = path, eval.promises = FALSE)"""
    r(f"{MATRIX}; {code}", path=path, witness=witness)
    assert pbm.io.read_rds(path).shape == (2, 3)
    assert not witness.exists()


@pytest.mark.parametrize(
    "write",
    [
        "saveRDS(x, path, version = 2)",
        "saveRDS(x, path, compress = FALSE)",
        "saveRDS(x, path, compress = 'bzip2')",
        "saveRDS(x, path, ascii = TRUE)",
        "writeBin(serialize(x, NULL, ascii = NA), path)",
        "save(x, file = path, compress = 'xz')",
        "save(x, file = path, ascii = TRUE)",
        "writeBin(serialize(x, NULL, xdr = FALSE), path)",
    ],
)
def test_every_form_of_file(r, tmp_path, write):
    make = r"""x <- list(
        text = c("é?\t\\ \"", iconv("é", "UTF-8", "latin1"), NA, ""),
        probes = c(sprintf("cg%08d", 1:9000), NA, "ch.1", sprintf("rs%d", 1:200)),
        compact = 3:6, wrapped = sort(c(2.5, 1)),
        deferred = as.character(c(1e5, 0.1, 207961480012, NA, NaN)),
        flags = c(TRUE, NA), numbers = c(1 / 3, NA, -Inf)
    )"""
    r(f"{make}; {write}", path=tmp_path / "x.rds")
    x = read_objects(tmp_path / "x.rds")["x"]
    assert list(x["text"]) == ['é?\t\\ "', "é", None, ""]
    probes = [f"cg{i:08d}" for i in range(1, 9001)]
    assert list(x["probes"]) == [*probes, None, "ch.1", *(f"rs{i}" for i in range(1, 201))]
    assert (list(x["compact"]), list(x["wrapped"])) == ([3, 4, 5, 6], [1, 2.5])
    assert list(x["deferred"]) == ["1e+05", "0.1", "207961480012", None, "NaN"]
    assert list(x["flags"]) == [True, pd.NA]
    np.testing.assert_array_equal(x["numbers"], [1 / 3, np.nan, -np.inf])
