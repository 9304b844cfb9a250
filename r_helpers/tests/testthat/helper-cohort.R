# Mixtures of two cell types. In cases, the neurons gain 0.3 at the probes `planted`.
cohort <- local({
  set.seed(1)
  probes <- sprintf("cg%08d", 1:600)
  samples <- data.frame(
    group = factor(rep(c("control", "case"), 30), c("control", "case")),
    age = round(runif(60, 60, 90)),
    row.names = paste0(200, "_", 1:60)
  )
  means <- matrix(runif(1200, 0.1, 0.6), 600, dimnames = list(probes, c("neuron", "glia")))
  neurons <- runif(60, 0.1, 0.9)
  betas <- means %*% rbind(neurons, 1 - neurons) + rnorm(36000, sd = 0.01)
  planted <- 301:306
  betas[planted, ] <- sweep(betas[planted, ], 2, 0.3 * neurons * (samples$group == "case"), "+")
  colnames(betas) <- rownames(samples)
  at <- data.frame(chr = "chr1", pos = 100 * 1:600 + 5000 * (0:599 %/% 6), row.names = probes)
  list(
    betas = betas, samples = samples, panel = means[1:100, ], neurons = neurons,
    planted = planted, at = at
  )
})

experiment <- function(...) {
  testthat::skip_if_not_installed("SummarizedExperiment")
  ranges <- GenomicRanges::GRanges(cohort$at$chr, IRanges::IRanges(cohort$at$pos, width = 1))
  GenomeInfoDb::genome(ranges) <- "hg19"
  SummarizedExperiment::SummarizedExperiment(
    list(...), rowRanges = ranges, colData = cohort$samples
  )
}

quietly <- suppressMessages
