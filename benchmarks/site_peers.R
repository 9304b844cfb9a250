# Write a peer's p-values for each study in a folder: Rscript site_peers.R PEER FOLDER
arguments <- commandArgs(TRUE)
peer <- arguments[1]
if (!requireNamespace(if (peer == "CellDMC") "EpiDISH" else peer, quietly = TRUE)) quit()

by_limma <- function(betas, design, tested, donor) {
  correlation <- NULL
  if (!is.null(donor)) {
    some <- betas[seq(1, nrow(betas), length.out = 200), ]
    correlation <- limma::duplicateCorrelation(some, design, block = donor)$consensus.correlation
  }
  limma::eBayes(limma::lmFit(betas, design, block = donor, correlation = correlation))$p.value[, tested]
}

for (sheet in list.files(arguments[2], "csv$", full.names = TRUE)) {
  samples <- read.csv(sheet)
  file <- sub("csv$", "betas", sheet)
  betas <- matrix(readBin(file, "double", file.size(file) / 8), ncol = nrow(samples))
  model <- samples$model[1]
  shares <- if (model == "M1") matrix(1, nrow(samples)) else as.matrix(samples[c("neuron", "glia")])
  design <- cbind(shares, if (model == "M2") shares * samples$x else samples$x)
  tested <- seq(ncol(shares) + 1, ncol(design))
  if (peer == "CellDMC") {
    rownames(betas) <- seq_len(nrow(betas))
    p <- sapply(suppressMessages(EpiDISH::CellDMC(betas, samples$x, shares))$coe, function(table) table$p)
  } else {
    if (peer == "sva") design <- cbind(design, sva::sva(betas, design, shares)$sv)
    p <- by_limma(betas, design, tested, samples$donor)
  }
  writeBin(as.vector(p), sub("csv$", "p", sheet))
}
