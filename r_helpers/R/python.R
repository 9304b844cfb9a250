# Asking Python for a step. The request and the reply each cross as one file in R's own format.

ask_python <- function(step, data, options) {
  if (!all(nzchar(methods::allNames(options)))) {
    refuse("Give each option by its name.")
  }
  python <- python_side()
  files <- tempfile(c("request", "reply"))
  on.exit(unlink(files))
  request <- list(data = Filter(Negate(is.null), data), options = options)
  with_file(files[[1]], "wb", function(file) serialize(request, file, xdr = FALSE, version = 2))
  python$answer(step, files[[1]], files[[2]])
  outcome <- with_file(files[[2]], "rb", unserialize)
  for (text in outcome$messages) {
    message(text)
  }
  for (text in outcome$warnings) {
    warning(warningCondition(text, class = "pybrainmix_warning"))
  }
  if (!is.null(outcome$error)) {
    refuse(outcome$error)
  }
  outcome$value
}

python_side <- function() {
  tryCatch(reticulate::import("pybrainmix._reticulate"), error = function(error) {
    refuse(paste(
      "Cannot load pybrainmix in Python. Set RETICULATE_PYTHON to the Python in which it is",
      "installed, and restart R. reticulate said:", conditionMessage(error)
    ))
  })
}

refuse <- function(text) {
  stop(errorCondition(text, class = "pybrainmix_error"))
}

with_file <- function(path, mode, use) {
  connection <- file(path, mode)
  on.exit(close(connection))
  use(connection)
}

is_experiment <- function(x) {
  isS4(x) && methods::is(x, "SummarizedExperiment")
}

# The data with every matrix in memory, since Python cannot compute a delayed one.
in_memory <- function(x) {
  if (!is_experiment(x)) {
    if (isS4(x) && !methods::is(x, "DelayedMatrix") || length(dim(x)) != 2) {
      refuse(sprintf("x must be a SummarizedExperiment or a matrix, not a %s.", class(x)[[1]]))
    }
    return(as.matrix(x))
  }
  if (methods::is(x, "RGChannelSet")) {
    refuse("The rows of an RGChannelSet are not probes. Pass minfi::preprocessRaw(x).")
  }
  assays <- SummarizedExperiment::assays(x, withDimnames = FALSE)
  if (!all(vapply(assays, is.matrix, NA))) {
    SummarizedExperiment::assays(x, withDimnames = FALSE) <- lapply(assays, as.matrix)
  }
  x
}

# A matrix that goes with x. wateRmelon's beadcount gives a data frame, with altered names.
beside <- function(values, x) {
  if (is.null(values)) {
    return(NULL)
  }
  values <- as.matrix(values)
  original <- match(colnames(values), make.names(colnames(x)))
  if (!all(colnames(x) %in% colnames(values)) && any(!is.na(original))) {
    colnames(values)[!is.na(original)] <- colnames(x)[original[!is.na(original)]]
  }
  values
}

# The installed package of this kind for minfi's object x, if x lacks the column that it would give.
package_for <- function(x, kind, column, options) {
  label <- if (is_experiment(x)) attr(x, "annotation")
  if (length(label) != 2 || !is.null(options$manifest)) {
    return(NULL)
  }
  package <- design_packages(label)[[kind]]
  if (!column %in% names(SummarizedExperiment::rowData(x)) && is_available(package)) {
    package_object(package)
  }
}
