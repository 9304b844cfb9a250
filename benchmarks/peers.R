# The R side of speed.py: Rscript peers.R STEP FOLDER prints the seconds taken,
# or NaN where the peer is not installed.
arguments <- commandArgs(trailingOnly = TRUE)
step <- arguments[[1]]
setwd(arguments[[2]])

needs <- switch(step,
  preprocess = c("minfi", "wateRmelon", "IlluminaHumanMethylation450kmanifest"),
  limma = "limma",
  celldmc = "EpiDISH",
  "bumphunter"
)
for (package in needs) {
  if (!suppressMessages(require(package, character.only = TRUE))) {
    cat("NaN")
    quit()
  }
}

if (step != "preprocess") {
  samples <- read.csv("samples.csv", row.names = 1)
  probes <- read.csv("probes.csv", row.names = 1)
  betas <- readBin("betas.f32", "double", nrow(probes) * nrow(samples), size = 4)
  dim(betas) <- c(nrow(probes), nrow(samples))
  dimnames(betas) <- list(rownames(probes), rownames(samples))
  fractions <- as.matrix(samples[-1] / rowSums(samples[-1]))
  glia <- 1 - fractions[, "NeuNPos"]
  x <- samples$case
}

hunt <- function(rows = seq_len(nrow(probes)), ...) {
  bumphunter(betas[rows, ], cbind(1, x), probes$chrom[rows], probes$pos[rows],
    nullMethod = "permutation", verbose = FALSE, ...
  )
}

seconds <- system.time(switch(step,
  preprocess = {
    raw <- read.metharray.exp("idats", extended = TRUE)
    getBeta(dasen(pfilter(raw)))
  },
  limma = eBayes(lmFit(betas, cbind(1, glia, x * (1 - glia), x * glia))),
  celldmc = CellDMC(betas[1:100000, ], x, fractions),
  own_cutoff = hunt(pickCutoff = TRUE, B = 100),
  locfit = hunt(1:8552, cutoff = 0.02, B = 10, smooth = TRUE, smoothFunction = locfitByCluster)
))
# R works on one core, and other jobs lengthen its processor time less than the time on the clock.
cat("", seconds[["user.self"]] + seconds[["sys.self"]])
