# The R engine: minfi and wateRmelon where they are installed, else base R and limma.

# minfi wants one folder and its own spelling of the file names, so it is shown links.
read_channels <- function(green, red) {
  folder <- tempfile()
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  stems <- file.path(folder, seq_along(green))
  files <- c(green, red)
  links <- paste0(
    stems,
    rep(c("_Grn.idat", "_Red.idat"), each = length(stems)),
    ifelse(endsWith(tolower(files), ".gz"), ".gz", "")
  )
  link <- if (.Platform$OS.type == "windows") file.copy else file.symlink
  link(files, links)
  minfi::read.metharray(stems, extended = TRUE, force = TRUE)
}

pfilter_choices <- function(detection, beads, pnthresh, perc, pthresh, per_count) {
  detection[is.na(detection)] <- 0
  if (is.null(beads)) {
    beads <- array(3L, dim(detection))
  }
  beads[which(beads < 3)] <- NA
  failed <- detection > pnthresh
  samples <- colSums(failed) < nrow(failed) * perc / 100

  # wateRmelon stops with an error when fewer than two samples remain.
  if (is_installed("wateRmelon") && sum(samples) > 1) {
    utils::capture.output(
      kept <- wateRmelon::pfilter(
        mn = NULL, pn = detection, bc = beads, perCount = per_count,
        pnthresh = pnthresh, perc = perc, pthresh = pthresh, logical.return = TRUE
      )
    )
    return(list(samples = kept$samples, probes = kept$probes, packages = "wateRmelon"))
  }
  within <- function(bad, percent) {
    rowSums(bad[, samples, drop = FALSE]) <= ncol(bad) * percent / 100
  }
  probes <- within(failed, pthresh) & within(is.na(beads), per_count)
  list(samples = samples, probes = probes, packages = character())
}

dasen_intensities <- function(meth, unmeth, type_one) {
  # wateRmelon needs both design types and two samples.
  if (is_installed("wateRmelon") && ncol(meth) > 1 && min(sum(type_one), sum(!type_one)) > 1) {
    # Its fit of the offsets on slide positions cannot change the result, and fails on some names.
    done <- wateRmelon::dasen(meth, unmeth, design_of(type_one), ret2 = TRUE, roco = NULL)
    return(list(meth = done$methylated, unmeth = done$unmethylated, packages = "wateRmelon"))
  }
  list(meth = dasen_one(meth, type_one), unmeth = dasen_one(unmeth, type_one), packages = "limma")
}

design_of <- function(type_one) {
  ifelse(type_one, "I", "II")
}

dasen_one <- function(x, type_one) {
  if (any(type_one) && !all(type_one)) {
    gap <- function(column) background(column[type_one]) - background(column[!type_one])
    x[type_one, ] <- sweep(x[type_one, , drop = FALSE], 2, apply(x, 2, gap))
  }
  for (rows in split(seq_along(type_one), type_one)) {
    x[rows, ] <- limma::normalizeQuantiles(x[rows, , drop = FALSE])
  }
  x
}

background <- function(intensities) {
  curve <- stats::density(intensities, n = 2^15, from = 0, to = 5000, na.rm = TRUE)
  curve$x[which.max(curve$y)]
}

# wateRmelon's methods for minfi's classes need annotation packages; those for matrices do not.

bmiq <- function(experiment, nfit = 5000, ...) {
  loadNamespace("RPMM")
  betas <- SummarizedExperiment::assay(experiment, "beta")
  design <- ifelse(SummarizedExperiment::rowData(experiment)$design == "I", 1, 2)
  for (i in seq_len(ncol(betas))) {
    seen <- !is.na(betas[, i])
    size <- min(nfit, tabulate(design[seen], 2))
    fit <- wateRmelon::BMIQ(
      betas[seen, i], design[seen], nfit = size, plots = FALSE, pri = FALSE, ...
    )
    betas[seen, i] <- fit$nbeta
  }
  betas
}

adjusted_dasen <- function(experiment, ...) {
  if (!is_attached("parallel")) {
    attachNamespace("parallel") # wateRmelon calls mclapply without importing it
  }
  probes <- SummarizedExperiment::rowData(experiment)
  signals <- SummarizedExperiment::assays(experiment)
  # Sample names can only make it fail: see dasen_intensities.
  signals <- lapply(signals[c("meth", "unmeth")], `colnames<-`, seq_len(ncol(experiment)))
  done <- wateRmelon::adjustedDasen(
    signals$meth, signals$unmeth, as.character(probes$design), probes$chrom %in% c("chrX", "chrY"),
    ret2 = TRUE, ...
  )
  assays <- list(beta = done$betas, meth = done$methylated, unmeth = done$unmethylated)
  SummarizedExperiment::SummarizedExperiment(lapply(assays, `dimnames<-`, dimnames(experiment)))
}
