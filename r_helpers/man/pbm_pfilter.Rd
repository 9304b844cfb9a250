\name{pbm_pfilter}
\alias{pbm_pfilter}
\title{Drop failed samples and probes}
\description{
  Drops the samples, and then the probes, that wateRmelon's \code{pfilter} would.
}
\usage{
pbm_pfilter(x, detection_p = NULL, beads = NULL, ...)
}
\arguments{
  \item{x}{A SummarizedExperiment or a matrix of betas; see \link{pybrainmix-package}.}
  \item{detection_p}{Detection p-values, as from minfi's \code{detectionP}. By default, the assay of
    that name.}
  \item{beads}{Bead counts, as from wateRmelon's \code{beadcount}. By default, the assay of that
    name if there is one.}
  \item{\dots}{Options of \code{pp.pfilter}, such as \code{pnthresh}, \code{perc}, \code{pthresh} and
    \code{per_count}.}
}
\value{\code{x}, without those samples and probes.}
\examples{
betas <- matrix(0.5, 200, 3, dimnames = list(paste0("cg", 1:200), c("a", "b", "c")))
p <- betas * 0
p[1:10, "b"] <- 0.5
if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) colnames(pbm_pfilter(betas, p))
}
