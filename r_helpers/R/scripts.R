# A script runs under Rscript itself. A profile of ours brings its inputs and saves its outputs.

# Returns the paths of Rscript and of that profile. `profile` is the user's R_PROFILE_USER.
prepare_script <- function(folder, inputs, outputs, profile) {
  at <- function(name) file.path(folder, name)
  saveRDS(list(inputs = inputs, designs = stand_ins_for(inputs)), at("inputs"), compress = FALSE)
  saveRDS(list(fun = begin_script, args = list(folder, outputs, profile)), at("job"))
  writeLines(deparse(bquote(with(readRDS(.(at("job"))), do.call(fun, args)))), at("profile"))
  c(file.path(R.home("bin"), "Rscript"), at("profile"))
}

begin_script <- function(folder, outputs, profile) {
  run_own_profile(profile)
  .First.sys() # attaches stats and the like, as R is about to; the inputs' packages may need them
  given <- readRDS(file.path(folder, "inputs"))
  for (package in names(given$designs)) {
    attach_package(package, given$designs[[package]])
  }
  for (input in Filter(isS4, given$inputs)) {
    requireNamespace(attr(class(input), "package"), quietly = TRUE)
  }
  list2env(given$inputs, globalenv())
  watch_script(folder, outputs)
}

# As ?Startup describes it. Any R that the script starts must not meet our profile either.
run_own_profile <- function(profile) {
  if (is.null(profile)) {
    Sys.unsetenv("R_PROFILE_USER")
    profile <- c(".Rprofile", "~/.Rprofile")
  } else {
    Sys.setenv(R_PROFILE_USER = profile)
  }
  if (any(found <- file.exists(profile))) {
    source(profile[found][[1]], print.eval = TRUE)
  }
}

# A finalizer runs however R ends, and is out of the reach of rm(list = ls()).
watch_script <- function(folder, outputs) {
  force(outputs)
  file <- file.path(folder, "outcome")
  heard <- list(warnings = character())
  globalCallingHandlers(
    warning = function(condition) {
      if (getOption("warn") %in% 0:1 && length(heard$warnings) < getOption("nwarnings")) {
        heard$warnings <<- union(heard$warnings, conditionMessage(condition))
      }
    },
    error = function(condition) heard$failure <<- failure(condition)
  )
  reg.finalizer(globalenv(), onexit = TRUE, function(workspace) {
    heard$made <- ls(workspace)
    heard$value <- self_contained(mget(intersect(outputs, names(workspace)), workspace))
    heard$absent <- setdiff(outputs, names(workspace))
    saveRDS(heard, file, compress = FALSE)
  })
  invisible()
}

# R saves the global environment by name only, so a script's functions take a copy of it along.
self_contained <- function(values) {
  is_global <- function(x) is.function(x) && identical(environment(x), globalenv())
  if (!any(vapply(values, is_global, NA))) {
    return(values)
  }
  copy <- new.env(parent = globalenv())
  moved <- function(x) if (is_global(x)) `environment<-`(x, copy) else x
  list2env(lapply(as.list(globalenv(), all.names = TRUE), moved), copy)
  lapply(values, moved)
}

# In the form that `guarded` gives.
script_outcome <- function(folder, script, status) {
  file <- file.path(folder, "outcome")
  heard <- if (file.exists(file)) readRDS(file)
  problem <- if (status != 0 && !is.null(heard$failure)) {
    heard$failure
  } else if (status != 0) {
    list(error = sprintf("%s quit with status %s.", script, status))
  } else if (is.null(heard)) {
    list(error = sprintf("%s gave nothing back. Does .Renviron set R_PROFILE_USER?", script))
  } else if (length(heard$absent) > 0) {
    words <- "%s did not make %s. It made: %s."
    list(error = sprintf(words, script, toString(heard$absent), toString(heard$made)))
  }
  c(list(value = heard$value, warnings = as.character(heard$warnings)), problem)
}
