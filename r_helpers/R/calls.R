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
    packageNotFoundError = function(error) list(missing = error$package),
    error = function(error) list(error = conditionMessage(error))
  )
  c(outcome, heard)
}

# do.call would write the data into the call, which match.call and error messages then deparse.
call_by_reference <- function(fun, args) {
  symbols <- sprintf("value%d", seq_along(args))
  frame <- list2env(stats::setNames(args, symbols), parent = globalenv())
  frame$fun <- fun
  eval(as.call(c(quote(fun), stats::setNames(lapply(symbols, as.name), names(args)))), frame)
}

# Python cannot spell par.prior as a keyword, so par_prior stands for it.
call_seeded <- function(fun, args, seed) {
  dotted <- chartr("_", ".", names(args))
  meant <- dotted %in% names(formals(fun)) & !names(args) %in% names(formals(fun))
  names(args)[meant] <- dotted[meant]
  with_seed(seed, call_by_reference(fun, args))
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

run_script <- function(path, inputs, outputs) {
  folder <- getwd()
  on.exit(setwd(folder))
  script <- list2env(inputs, parent = list2env(quit_guards(), parent = globalenv()))
  # The script's own source() calls, and assignments by <<-, write to the global environment.
  before <- as.list(globalenv(), all.names = TRUE)
  tryCatch(source(path, local = script, encoding = "UTF-8"), script_ended = identity)
  made <- as.list(globalenv(), all.names = TRUE)
  made <- made[!vapply(names(made), function(name) identical(made[name], before[name]), NA)]
  made <- c(as.list(script, all.names = TRUE), made)
  absent <- setdiff(outputs, names(made))
  if (length(absent) > 0) {
    stop(
      sprintf("%s did not make %s. It made: %s.", path, toString(absent), toString(ls(script))),
      call. = FALSE
    )
  }
  made[outputs]
}

# R runs inside Python, so quit() must end the script and not the process.
quit_guards <- function() {
  end <- function(save = "default", status = 0, ...) {
    if (status != 0) {
      stop(sprintf("The script quit with status %s.", status), call. = FALSE)
    }
    stop(errorCondition("The script quit.", class = "script_ended"))
  }
  list(quit = end, q = end)
}

save_object <- function(object, path, name) {
  if (is.null(name)) {
    saveRDS(object, path)
  } else {
    save(list = name, file = path, envir = list2env(stats::setNames(list(object), name)))
  }
}

is_installed <- function(package) {
  nzchar(system.file(package = package))
}

package_versions <- function(packages) {
  versions <- vapply(packages, function(name) format(utils::packageVersion(name)), "")
  as.list(c(R = format(getRversion()), versions))
}
