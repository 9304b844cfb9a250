# Bioconductor's objects, from matrices (probes by samples) and data frames.

make_ranges <- function(chrom, start, end, genome, columns) {
  ranges <- GenomicRanges::GRanges(chrom, IRanges::IRanges(start, end))
  S4Vectors::mcols(ranges) <- as_table(columns)
  ranges@seqinfo@genome[] <- genome # the package of `genome<-` differs between releases
  ranges
}

as_table <- function(frame) {
  S4Vectors::DataFrame(frame, check.names = FALSE)
}

# `probes` is a data frame or a GRanges. minfi's classes extend SummarizedExperiment by two slots.
make_experiment <- function(class, assays, samples, probes, metadata, label, preprocessing) {
  rows <- if (is.data.frame(probes)) list(rowData = as_table(probes)) else list(rowRanges = probes)
  parts <- list(assays = assays, colData = as_table(samples), metadata = metadata)
  experiment <- call_by_reference(SummarizedExperiment::SummarizedExperiment, c(parts, rows))
  if (endsWith(class, "SummarizedExperiment")) {
    return(experiment)
  }
  definition <- methods::getClass(class, where = loadNamespace("minfi"))
  object <- methods::new(definition, experiment, annotation = label)
  if (methods::.hasSlot(object, "preprocessMethod")) {
    object@preprocessMethod <- preprocessing
  }
  object
}
