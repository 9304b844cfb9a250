test_that("deconvolution recovers the mixtures", {
  found <- quietly(pbm_deconvolve(cohort$betas, cohort$panel, level = 0.9))
  expect_named(found, c("neuron", "glia", "cetygo"))
  expect_identical(rownames(found), colnames(cohort$betas))
  expect_lt(max(abs(found$neuron - cohort$neurons)), 0.02)
  expect_true(all(attr(found, "proportions_lower")$neuron < found$neuron))
})

test_that("sites are those of lm, with samples matched by name", {
  shuffled <- cohort$samples[60:1, ]
  sites <- quietly(
    pbm_sites(cohort$betas, "group", shuffled, model = "M1", method = "ols", covariates = "age")
  )
  fit <- summary(lm(cohort$betas[301, ] ~ group + age, cohort$samples))$coefficients
  expect_s3_class(sites, "data.frame")
  row <- sites[sites$probe == "cg00000301", c("estimate", "se", "t")]
  expect_equal(unlist(row), fit[2, 1:3], tolerance = 1e-5, ignore_attr = TRUE)
  expect_identical(attr(sites, "variable"), "group")
})

test_that("an effect is found in the cell type that has it, from proportions or from a panel", {
  x <- experiment(beta = cohort$betas)
  sites <- quietly(pbm_sites(x, "group", panel = cohort$panel))
  hits <- sites[sites$p_value < 1e-8, ]
  expect_setequal(as.character(hits$probe), rownames(x)[cohort$planted])
  expect_true(all(hits$cell_type == "neuron"))
  proportions <- quietly(pbm_deconvolve(x, cohort$panel))[60:1, ]
  expect_equal(quietly(pbm_sites(x, "group", proportions = proportions))$t, sites$t)
})

test_that("regions are a GRanges, and doubles serve as integers", {
  x <- experiment(beta = cohort$betas)
  regions <- quietly(pbm_regions(x, "group", panel = cohort$panel, n_resamples = 50, seed = 1))
  expect_s4_class(regions, "GRanges")
  bounds <- c(GenomicRanges::start(regions)[1], GenomicRanges::end(regions)[1])
  expect_equal(bounds, range(cohort$at$pos[cohort$planted]))
  expect_equal(regions$fwer[1], 1 / 51)
  expect_identical(unname(GenomeInfoDb::genome(regions)), "hg19")

  plain <- quietly(pbm_regions(
    cohort$betas, "group", cohort$samples,
    panel = cohort$panel, probes = cohort$at[600:1, ], n_resamples = 50, seed = 1
  ))
  expect_identical(S4Vectors::mcols(plain), S4Vectors::mcols(regions))
})

test_that("Python's errors and warnings are conditions", {
  sites <- function(...) quietly(pbm_sites(cohort$betas, ..., model = "M1"))
  expect_error(sites("gruop", cohort$samples), "group", class = "pybrainmix_error")
  expect_error(sites("group", cohort$samples, colour = 1), "colour", class = "pybrainmix_error")
  expect_warning(sites("group", cohort$samples[-1, ]), "200_1", class = "pybrainmix_warning")
  expect_error(sites(~group, cohort$samples), "in quotes", class = "pybrainmix_error")
  expect_error(pbm_sites(list(), "group"), "not a list", class = "pybrainmix_error")
  expect_error(pbm_deconvolve(qlogis(cohort$betas)), "must hold betas", class = "pybrainmix_error")
})
