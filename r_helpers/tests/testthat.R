# Told of no Python, reticulate might download one.
if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) {
  library(pybrainmix)
  testthat::test_check("pybrainmix")
}
