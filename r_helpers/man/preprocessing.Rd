\name{preprocessing}
\alias{pfilter_choices}
\alias{dasen_intensities}
\title{pfilter and dasen, with or without wateRmelon}
\description{
  Both functions call \pkg{wateRmelon} where it is installed. Elsewhere they compute the same
  answers with base R and \pkg{limma}.
}
\usage{
pfilter_choices(detection, beads, pnthresh, perc, pthresh, per_count)
dasen_intensities(meth, unmeth, type_one)
}
\arguments{
  \item{detection}{Detection p-values, probes by samples.}
  \item{beads}{Bead counts, probes by samples, or \code{NULL}.}
  \item{pnthresh}{A value fails when its p-value exceeds this.}
  \item{perc}{A sample goes when this percentage of its values fail.}
  \item{pthresh}{A probe goes when it fails in more than this percentage of samples.}
  \item{per_count}{A probe goes when it has under three beads in more than this percentage of
    samples.}
  \item{meth, unmeth}{Intensities, probes by samples.}
  \item{type_one}{For each probe, whether it is of design type I.}
}
\value{
  A list: the logical vectors \code{samples} and \code{probes} to keep, or the normalised
  \code{meth} and \code{unmeth}. Its element \code{packages} names the packages used.
}
\examples{
detection <- cbind(a = c(0, 0, 0), b = c(0, 0.5, 0))
pfilter_choices(detection, NULL, pnthresh = 0.05, perc = 1, pthresh = 1, per_count = 5)
}
