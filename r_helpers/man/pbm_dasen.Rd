\name{pbm_dasen}
\alias{pbm_dasen}
\title{Normalise intensities by dasen}
\description{
  Aligns the background of type I probes with that of type II, and then normalises the quantiles of
  each intensity and type, as wateRmelon's \code{dasen} does.
}
\usage{
pbm_dasen(x, unmeth = NULL, design = NULL, samples = NULL, adjusted = FALSE, chrom = NULL, ...)
}
\arguments{
  \item{x}{A MethylSet, a SummarizedExperiment with the assays \code{meth} and \code{unmeth}, or a
    matrix of methylated intensities.}
  \item{unmeth}{With a matrix, the unmethylated intensities.}
  \item{design}{\code{"I"} or \code{"II"} for each row of \code{x}. By default it comes from
    \code{rowData}, else from the array's installed manifest package, else from a downloaded manifest.}
  \item{samples}{A data frame that names the samples in its row names or a column, for \code{groupby}.}
  \item{adjusted}{Whether to take the quantiles from the autosomes alone, as wateRmelon's
    \code{adjustedDasen} does. Use it in a cohort of both sexes, where plain dasen gives false hits.}
  \item{chrom}{For \code{adjusted}, the chromosome of each row. It is found as \code{design} is.}
  \item{\dots}{Options of \code{pp.dasen}, such as \code{groupby} and \code{offset}.}
}
\value{
  For an object, the same object with new intensities, and new betas if it holds betas. It records the
  step, and is refused if it is passed again. For matrices, the betas M / (M + U + 100).
}
\examples{
labels <- list(paste0("cg", 1:500), c("a", "b", "c"))
meth <- matrix(rexp(1500, 1 / 3000), 500, dimnames = labels)
unmeth <- matrix(rexp(1500, 1 / 3000), 500, dimnames = labels)
if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) head(pbm_dasen(meth, unmeth, rep(c("I", "II"), 250)))
}
