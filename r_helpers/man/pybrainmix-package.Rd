\name{pybrainmix-package}
\alias{pybrainmix-package}
\alias{pybrainmix}
\docType{package}
\title{Calling pybrainmix from R}
\description{
  Each function hands its data to the Python package of the same name, through \pkg{reticulate}.
  They are \code{\link{pbm_pfilter}}, \code{\link{pbm_dasen}}, \code{\link{pbm_deconvolve}},
  \code{\link{pbm_sites}} and \code{\link{pbm_regions}}.
}
\section{Finding Python}{
  Before the first call, set the environment variable \env{RETICULATE_PYTHON} to the Python in which
  pybrainmix is installed, for example in \file{.Renviron}. That Python does not need rpy2.
}
\section{Data}{
  \code{x} is a SummarizedExperiment, which includes minfi's MethylSet, RatioSet and their Genomic
  forms, or a matrix with probes in rows and samples in columns. Other tables are matched to it by
  name, never by position. Genotyping (\code{rs}) probes are left out. Values are held in single
  precision, which keeps seven digits. The data passes through a file in \code{\link{tempdir}}.
}
\section{Options}{
  Whatever is named in \code{...} goes to the Python function, whose reference describes it. Whole
  numbers need no \code{L}, a vector stands for a list, and a named list for a mapping. Every function
  also takes \code{manifest}: Illumina's CSV file, or \code{"450K"}, \code{"EPIC"} or \code{"EPICv2"}
  to download one.
}
\section{Conditions}{
  Errors have the class \code{pybrainmix_error}, and warnings \code{pybrainmix_warning}. Reports of
  what was done are messages.
}
