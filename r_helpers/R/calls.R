# Running R for Python: conditions come back as values, and the session is left as it was.

guarded <- function(fun, args) {
  heard <- list(warnings = character(), messages = character())
  hear <- function(kind, restart) {
    function(condition) {
      heard[[kind]] <<- c(heard[[kind]], conditionMessage(condition))
      tryInvokeRestart(restart)
    }
  }
  outcome <- tryCatch(
    withCallingHandlers(
      list(value = call_by_reference(fun, args)),
      warning = hear("warnings", "muffleWarning"),
      message = hear("messages", "muffleMessage")
    ),
    error = failure,
    interrupt = function(condition) list(interrupted = TRUE)
  )
  c(outcome, heard)
}

failure <- function(error) {
  if (inherits(error, "packageNotFoundError")) {
    return(list(missing = error$package))
  }
  list(error = conditionMessage(error))
}

# do.call would write the data into the call, which match.call and error messages then deparse.
call_by_reference <- function(fun, args) {
  symbols <- sprintf("value%d", seq_along(args))
  frame <- list2env(stats::setNames(args, symbols), parent = globalenv())
  frame$fun <- fun
  eval(as.call(c(quote(fun), stats::setNames(lapply(symbols, as.name), names(args)))), frame)
}

# Python cannot spell par.prior as a keyword, so par_prior stands for it.
call_seeded <- function(fun, args, seed, packages) {
  dotted <- chartr("_", ".", names(args))
  meant <- dotted %in% names(formals(fun)) & !names(args) %in% names(formals(fun))
  names(args)[meant] <- dotted[meant]
  with_packages(packages, with_seed(seed, call_by_reference(fun, args)))
}

# Some functions, such as wateRmelon's agep, find their data or what they depend on only through
# the search path. At its far end a package hides nothing that the user's code means.
with_packages <- function(packages, code) {
  before <- search()
  on.exit(for (name in setdiff(search(), before)) {
    suppressWarnings(detach(name, character.only = TRUE, force = TRUE))
  })
  for (package in packages) {
    suppressPackageStartupMessages(library(package, pos = length(search()), character.only = TRUE))
  }
  code
}

# The installed packages that a piece of code names with :: or :::.
packages_named <- function(code) {
  words <- all.names(parse(text = code, keep.source = FALSE))
  Filter(is_installed, unique(words[which(words %in% c("::", ":::")) + 1]))
}

option_names <- function(fun) {
  setdiff(names(formals(fun))[-1], "...")
}

with_seed <- function(seed, code) {
  session <- globalenv()
  before <- session$.Random.seed
  set.seed(seed)
  on.exit(
    if (is.null(before)) rm(".Random.seed", envir = session) else session$.Random.seed <- before
  )
  code
}

find_function <- function(code) {
  fun <- eval(parse(text = code, keep.source = FALSE), new.env(parent = globalenv()))
  if (!is.function(fun)) {
    stop(sprintf("%s is not a function.", code), call. = FALSE)
  }
  fun
}

save_object <- function(object, path, name) {
  if (is.null(name)) {
    saveRDS(object, path, compress = FALSE)
  } else {
    holder <- list2env(stats::setNames(list(object), name))
    save(list = name, file = path, envir = holder, compress = FALSE)
  }
}

is_installed <- function(package) {
  nzchar(system.file(package = package))
}

package_versions <- function(packages) {
  versions <- vapply(packages, function(name) format(utils::packageVersion(name)), "")
  as.list(c(R = format(getRversion()), versions))
}
