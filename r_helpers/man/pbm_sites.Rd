\name{pbm_sites}
\alias{pbm_sites}
\alias{pbm_regions}
\title{Find sites and regions that differ, in each cell type}
\description{
  \code{pbm_sites} tests each probe for an effect of a variable. \code{pbm_regions} finds runs of
  probes that share one. By default both test each cell type; \code{model = "M3"} tests the bulk,
  adjusted for composition, and \code{model = "M1"} does not adjust.
}
\usage{
pbm_sites(x, variable, samples = NULL, proportions = NULL, panel = NULL,
  probes = NULL, ...)
pbm_regions(x, variable, samples = NULL, proportions = NULL, panel = NULL,
  probes = NULL, ...)
}
\arguments{
  \item{x}{A SummarizedExperiment or a matrix of betas; see \link{pybrainmix-package}.}
  \item{variable}{The name of a column of \code{colData} or \code{samples}.}
  \item{samples}{A data frame that names the samples in its row names or a column.}
  \item{proportions}{The result of \code{\link{pbm_deconvolve}}, or any table of samples by cell types.}
  \item{panel}{In place of \code{proportions}, a panel to estimate them with. Given neither, an object
    exported by pybrainmix brings its own, and for any other the default panel is used.}
  \item{probes}{Positions, where \code{x} has none: a GRanges named by probe, or a data frame with
    \code{chr} and \code{pos}. For regions in minfi's objects, the default is the array's installed
    annotation package, else a downloaded manifest.}
  \item{\dots}{Options of \code{tl.differential} or \code{tl.bumphunt}, such as \code{covariates},
    \code{technical}, \code{block} and \code{model}, and for regions \code{n_resamples} and \code{seed}.}
}
\value{
  For sites, a data frame with a row per probe, cell type and contrast, holding \code{estimate},
  \code{se}, \code{p_value} and \code{fdr}. For regions, a GRanges, strongest first, holding
  \code{estimate}, \code{p_value} and \code{fwer}. The model is described in the data frame's
  attributes, and in the metadata of the GRanges.
}
\examples{
samples <- data.frame(group = rep(c("control", "case"), 10), row.names = paste0("s", 1:20))
betas <- matrix(runif(4000, 0.4, 0.5), 200, dimnames = list(paste0("cg", 1:200), rownames(samples)))
betas[1:5, samples$group == "case"] <- betas[1:5, samples$group == "case"] + 0.2
if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) head(pbm_sites(betas, "group", samples, model = "M1"))
}
