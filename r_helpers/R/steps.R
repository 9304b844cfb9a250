# The steps that R's users call. Python does the work, and knows the options.

pbm_pfilter <- function(x, detection_p = NULL, beads = NULL, ...) {
  data <- list(x = in_memory(x), detection_p = beside(detection_p, x), beads = beside(beads, x))
  kept <- ask_python("pfilter", data, list(...))
  x[kept$probes, kept$samples, drop = FALSE]
}

pbm_dasen <- function(x, unmeth = NULL, design = NULL, samples = NULL, adjusted = FALSE,
                      chrom = NULL, ...) {
  x <- in_memory(x)
  if (is_experiment(x) != is.null(unmeth)) {
    refuse("Pass an object that holds both intensities, or a matrix of each as x and unmeth.")
  }
  manifest <- if (is.null(design)) package_for(x, "manifest", "design", list(...))
  if (!is.null(manifest)) {
    design <- design_of(rownames(x) %in% manifest@data$TypeI$Name)
  }
  if (adjusted && is.null(chrom) && !is.null(package_for(x, "annotation", "pos", list(...)))) {
    located <- minfi::getLocations(x)
    chrom <- stats::setNames(as.character(located@seqnames), names(located))
  }
  probes <- by_probe(x, design = design, chrom = chrom)
  data <- list(x = x, unmeth = beside(unmeth, x), probes = probes, samples = samples)
  done <- ask_python(if (adjusted) "adjusted_dasen" else "dasen", data, list(...))
  if (!is_experiment(x)) {
    return(`dimnames<-`(done$assays$beta, list(done$probes, done$samples)))
  }
  if (!identical(dimnames(x), list(done$probes, done$samples))) {
    x <- x[done$probes, done$samples]
  }
  assays <- SummarizedExperiment::assays(x, withDimnames = FALSE)
  assays[names(done$assays)] <- done$assays
  SummarizedExperiment::assays(x, withDimnames = FALSE) <- assays
  if (methods::.hasSlot(x, "preprocessMethod")) {
    x@preprocessMethod <- c(rg.norm = done$method)
  } else {
    x@metadata$preprocessMethod <- done$method
  }
  x
}

# A table of the columns given, each matched to the probes by name or else taken in their order.
by_probe <- function(x, ...) {
  given <- Filter(Negate(is.null), list(...))
  columns <- Map(function(values, name) {
    if (is.null(names(values)) && length(values) != nrow(x)) {
      refuse(sprintf("%s has %d values for %d probes.", name, length(values), nrow(x)))
    }
    factor(unname(if (is.null(names(values))) values else values[rownames(x)]))
  }, given, names(given))
  if (length(columns) > 0) structure(columns, row.names = rownames(x), class = "data.frame")
}

pbm_deconvolve <- function(x, panel = NULL, samples = NULL, ...) {
  options <- with_panel(list(...), panel)
  with_attributes(ask_python("deconvolve", list(x = in_memory(x), samples = samples), options))
}

pbm_sites <- function(x, variable, samples = NULL, proportions = NULL, panel = NULL, probes = NULL,
                      ...) {
  with_attributes(ask_test("sites", x, variable, samples, proportions, panel, probes, ...))
}

pbm_regions <- function(x, variable, samples = NULL, proportions = NULL, panel = NULL,
                        probes = NULL, ...) {
  placed <- !is.null(probes) || isS4(x) && methods::is(x, "RangedSummarizedExperiment")
  if (!placed && !is.null(package_for(x, "annotation", "pos", list(...)))) {
    probes <- minfi::getLocations(x)
  }
  found <- ask_test("regions", x, variable, samples, proportions, panel, probes, ...)
  table <- found$table
  build <- setdiff(found$attrs$genome_build, "unknown")[1]
  others <- table[setdiff(names(table), c("chrom", "start", "end"))]
  ranges <- make_ranges(as.character(table$chrom), table$start, table$end, build, others)
  S4Vectors::metadata(ranges) <- found$attrs
  ranges
}

ask_test <- function(step, x, variable, samples, proportions, panel, probes, ...) {
  if (!is.null(proportions) && !is.data.frame(proportions)) {
    proportions <- as.data.frame(proportions)
  }
  data <- list(x = in_memory(x), samples = samples, proportions = proportions, probes = probes)
  ask_python(step, data, with_panel(list(variable = variable, ...), panel))
}

with_panel <- function(options, panel) {
  options$panel <- panel
  options
}

with_attributes <- function(found) {
  table <- found$table
  for (name in names(found$attrs)) {
    attr(table, name) <- found$attrs[[name]]
  }
  table
}
