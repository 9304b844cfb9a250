# The R package beside the R functions that it replaces, conversion included, in one run.
#
# RETICULATE_PYTHON=... Rscript benchmarks/front_door.R [samples] [resamples] [steps ...]
#
# It needs r_helpers installed, with minfi, wateRmelon, bumphunter and the 450K packages.

suppressPackageStartupMessages({
  library(pybrainmix)
  library(wateRmelon)
  library(IlluminaHumanMethylation450kmanifest)
})
given <- commandArgs(trailingOnly = TRUE)
n <- as.integer(c(given, 48)[[1]])
resamples <- as.integer(c(given[-1], 1000)[[1]])
steps <- if (length(given) > 2) given[-(1:2)] else c("pfilter", "dasen", "sites", "regions")

set.seed(1)
label <- c(array = "IlluminaHumanMethylation450k", annotation = "ilmn12.hg19")
places <- getLocations(IlluminaHumanMethylation450kanno.ilmn12.hg19, orderByLocation = TRUE)
barcodes <- sprintf("%d_R0%dC01", 900000000 + (seq_len(n) - 1) %/% 6, (seq_len(n) - 1) %% 6 + 1)
size <- length(places) * n
betas <- plogis(rnorm(length(places), sd = 2) + rnorm(size, sd = 0.3))
betas <- matrix(betas, ncol = n, dimnames = list(names(places), barcodes))
total <- rlnorm(size, 8.5, 0.4)
samples <- DataFrame(group = rep(c("control", "case"), length.out = n), row.names = barcodes)
design <- model.matrix(~ I(samples$group == "case"))
mset <- MethylSet(
  round(betas * total) + 200, round((1 - betas) * total) + 200,
  colData = samples, annotation = label
)
ratios <- GenomicRatioSet(places, Beta = betas, colData = samples, annotation = label)
detection <- betas * 0 + 0.1 * (runif(size) < 1e-4)
beads <- betas * 0 + 10
beads[runif(size) < 1e-3] <- NA

# Each pair takes the rows to use, so that a small run can come first and load what is needed.
pairs <- list(
  pfilter = list(
    function(i) pbm_pfilter(i(betas), i(detection), i(beads)),
    function(i) pfilter(mn = NULL, bn = i(betas), pn = i(detection), bc = i(beads))
  ),
  dasen = list(function(i) pbm_dasen(i(mset)), function(i) dasen(i(mset))),
  sites = list(
    function(i) pbm_sites(i(ratios), "group", model = "M1", trend = FALSE),
    function(i) topTable(eBayes(lmFit(getBeta(i(ratios)), design)), 2, number = Inf)
  ),
  regions = list(
    function(i) pbm_regions(i(ratios), "group", model = "M1", n_resamples = resamples),
    # A high cutoff favours bumphunter, whose time grows with the square of the number of bumps.
    function(i) {
      bumphunter(i(ratios), design, cutoff = 0.08, B = resamples, verbose = FALSE)
    }
  )
)

seconds <- function(work, rows) {
  taken <- system.time(utils::capture.output(result <- suppressMessages(work(rows))))
  taken[["user.self"]] + taken[["sys.self"]]
}

cat(sprintf("%d probes, %d samples, %d resamples; CPU seconds\n\n", nrow(betas), n, resamples))
cat("| Step | pybrainmix | R | Times as fast |\n|---|---|---|---|\n")
for (step in steps) {
  lapply(pairs[[step]], seconds, function(x) x[1:2000, ])
  taken <- vapply(pairs[[step]], seconds, 0, identity)
  cat(sprintf("| %s | %.1f | %.1f | %.1f |\n", step, taken[[1]], taken[[2]], taken[[2]] / taken[[1]]))
}
