\name{pbm_deconvolve}
\alias{pbm_deconvolve}
\title{Estimate cell-type proportions}
\description{
  Estimates each sample's proportions from a panel of markers, with intervals and the CETYGO score.
}
\usage{
pbm_deconvolve(x, panel = NULL, samples = NULL, ...)
}
\arguments{
  \item{x}{A SummarizedExperiment or a matrix of betas; see \link{pybrainmix-package}.}
  \item{panel}{The name of a published panel, a panel file, or a matrix of mean betas with markers in
    rows and cell types in columns; with \code{groupby}, a named list of these. By default, the first
    published brain model, which is downloaded on first use.}
  \item{samples}{A data frame that names the samples in its row names or a column, for \code{groupby}.}
  \item{\dots}{Options of \code{tl.deconvolve}, such as \code{method} and \code{constraint}.}
}
\value{
  A data frame with a row per sample, a column per cell type, and \code{cetygo}, which exceeds 0.1
  where the panel does not fit. The intervals are its attributes \code{proportions_lower} and
  \code{proportions_upper}.
}
\examples{
panel <- cbind(neuron = runif(60), glia = runif(60))
rownames(panel) <- paste0("cg", 1:60)
betas <- panel \%*\% cbind(a = c(0.3, 0.7), b = c(0.5, 0.5))
if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) pbm_deconvolve(betas, panel)
}
