# Writes the small files in this folder, which the fuzzing test damages.
betas <- matrix(c(.1, .2, NA, .4, .5, .6), 3, dimnames = list(paste0("cg", 1:3), c("a", "b")))
pheno <- data.frame(
  id = c("a", "b"), age = 61:62, group = factor(c("x", "y")), code = as.character(c(1.5, 2)),
  died = as.Date("2020-01-02"), seen = as.POSIXct("2020-01-02 03:04", tz = "UTC"), ok = c(TRUE, NA)
)
at <- GenomicRanges::GRanges(c("chr2:5", "chr2:9", "chrX:7"))
experiment <- SummarizedExperiment::SummarizedExperiment(
  list(beta = betas), rowRanges = at, colData = `rownames<-`(pheno, pheno$id)
)
compiled <- compiler::cmpfun(function(x) x + 1)
saveRDS(experiment, "experiment.rds")
save(betas, pheno, compiled, file = "workspace.RData")
saveRDS(list(betas = betas, pheno = pheno), "ascii.rds", ascii = TRUE, compress = "gzip")
