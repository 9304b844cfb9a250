total <- matrix(rep(seq(2000, 8000, length.out = 60), each = 600), 600)
meth <- round(cohort$betas * total)
unmeth <- round((1 - cohort$betas) * total)
design <- rep(c("I", "II", "II"), 200)
expected <- function() {
  testthat::skip_if_not_installed("limma")
  dasen_intensities(meth, unmeth, design == "I")
}

test_that("pfilter matches its matrices by name, and keeps the class", {
  p <- cohort$betas * 0
  p[1:20, 3] <- 0.2
  p[50, 7] <- 0.2
  beads <- cohort$betas * 0 + 9
  beads[60, 1:10] <- NA
  kept <- cohort$betas[-c(50, 60), -3]
  expect_identical(quietly(pbm_pfilter(cohort$betas, p[600:1, 60:1], data.frame(beads))), kept)

  x <- experiment(beta = cohort$betas, detection_p = p)
  quietly(expect_message(filtered <- pbm_pfilter(x, perc = 5, pthresh = 50), "no bead counts"))
  expect_identical(filtered, x)
  expect_error(pbm_pfilter(cohort$betas, p[-1, ]), "lacks cg00000001", class = "pybrainmix_error")
})

test_that("dasen on matrices gives wateRmelon's betas", {
  done <- expected()
  betas <- quietly(pbm_dasen(meth, unmeth, design))
  expect_identical(dimnames(betas), dimnames(meth))
  expect_lt(max(abs(betas - done$meth / (done$meth + done$unmeth + 100))), 5e-5)
})

test_that("adjusted dasen keeps the sex chromosomes from moving the autosomes", {
  chrom <- rep(c("chr1", "chrX"), c(500, 100))
  changed <- meth
  changed[501:600, 1] <- 5 * changed[501:600, 1]
  moved <- function(...) {
    betas <- lapply(list(meth, changed), function(m) quietly(pbm_dasen(m, unmeth, design, ...)))
    mean(abs(betas[[1]] - betas[[2]])[1:500, 1])
  }
  expect_lt(moved(adjusted = TRUE, chrom = chrom), moved() / 5)
})

test_that("dasen returns the object, and does not normalise it twice", {
  x <- quietly(pbm_dasen(experiment(Meth = meth, Unmeth = unmeth), design = design))
  expect_s4_class(x, "RangedSummarizedExperiment")
  expect_equal(SummarizedExperiment::assay(x, "Unmeth"), expected()$unmeth, tolerance = 1e-4)
  expect_error(pbm_dasen(x, design = design), "dasen", class = "pybrainmix_error")
})

test_that("minfi's objects take their design and positions from the installed packages", {
  skip_if_not_installed("wateRmelon")
  skip_if_not_installed("IlluminaHumanMethylation450kmanifest")
  quietly(library("wateRmelon"))
  label <- c(array = "IlluminaHumanMethylation450k", annotation = "ilmn12.hg19")
  places <- minfi::getLocations(paste0(label[[1]], "anno.", label[[2]]), orderByLocation = TRUE)
  rownames(meth) <- rownames(unmeth) <- names(places)[1:600]
  colnames(meth) <- colnames(unmeth) <- sprintf("%d_R0%dC01", rep(1:10, each = 6), 1:6)
  x <- minfi::MethylSet(meth, unmeth, annotation = label)
  x$group <- cohort$samples$group
  ours <- quietly(pbm_dasen(x))
  expect_true(validObject(ours))
  expect_lt(max(abs(minfi::getBeta(ours) - minfi::getBeta(wateRmelon::dasen(x)))), 5e-5)

  regions <- function(x) quietly(pbm_regions(x, "group", model = "M1", n_resamples = 20))
  expect_gt(length(regions(x)), 0)
  mapped <- regions(minfi::mapToGenome(minfi::ratioConvert(x)))
  expect_identical(GenomicRanges::granges(regions(x)), GenomicRanges::granges(mapped))
})
