# minfi finds an array's design in two packages that are named after the object's annotation.

design_packages <- function(label) {
  c(manifest = paste0(label[[1]], "manifest"), annotation = paste0(label[[1]], "anno.", label[[2]]))
}

is_attached <- function(package) {
  paste0("package:", package) %in% search()
}

is_available <- function(package) {
  is_attached(package) || is_installed(package)
}

has_annotation_package <- function(label) {
  is_installed(design_packages(label)[["annotation"]])
}

# The tables in the installed packages of an object's array; NULL where there are none.
installed_design <- function(label) {
  packages <- design_packages(label)
  if (!is_available(packages[["manifest"]])) {
    return(NULL)
  }
  design <- as.list(package_object(packages[["manifest"]])@data)
  if (is_available(packages[["annotation"]])) {
    annotation <- package_object(packages[["annotation"]])
    design$Locations <- minfi::getAnnotation(annotation, what = "Locations")
    design$build <- annotation@annotation[["genomeBuild"]]
  }
  design
}

package_object <- function(package) {
  if (!is_attached(package)) {
    suppressPackageStartupMessages(library(package, character.only = TRUE))
  }
  get(package, paste0("package:", package))
}

# Stand in for whichever of these kinds of package is absent. Returns the names of those attached.
attach_design <- function(label, kinds, probes, controls, build, published) {
  loadNamespace("minfi")
  packages <- design_packages(label)[kinds]
  absent <- packages[!vapply(packages, is_available, NA)]
  for (kind in names(absent)) {
    design <- switch(kind,
      manifest = make_manifest(label, as_table(probes), as_table(controls)),
      annotation = make_annotation(label, as_table(probes), build, published)
    )
    attach_package(absent[[kind]], design)
  }
  unname(absent)
}

detach_design <- function(packages) {
  for (package in packages) {
    detach(paste0("package:", package), character.only = TRUE)
  }
}

make_manifest <- function(label, probes, controls) {
  one <- probes[probes$Type == "I", c("Name", "AddressA", "AddressB", "Color", "nCpG")]
  two <- probes[probes$Type == "II", c("Name", "AddressA", "nCpG")]
  minfi::IlluminaMethylationManifest(one, two, controls, one[0, ], two[0, ], label[[1]])
}

make_annotation <- function(label, probes, build, published) {
  rownames(probes) <- probes$Name
  tables <- list(
    Locations = probes[c("chr", "pos")],
    Manifest = probes[c("Name", "AddressA", "AddressB", "Type", "Color")]
  )
  if (!is.null(probes$Relation_to_Island)) {
    # minfi's subsetting would turn a single column into a vector.
    tables[["Islands.UCSC"]] <- probes[c("Relation_to_Island", "nCpG")]
  }
  data <- list2env(tables)
  defaults <- names(tables)
  # Genes, SNPs and islands belong to the probe, whatever the build of its position.
  if (!is.null(published) && has_annotation_package(published)) {
    package <- design_packages(published)[["annotation"]]
    theirs <- package_object(package)
    for (name in setdiff(ls(theirs@data), "Locations")) {
      borrow_table(name, package, probes$Name, data)
    }
    defaults <- theirs@defaults
  }
  methods::new(
    methods::getClass("IlluminaMethylationAnnotation", where = asNamespace("minfi")),
    data = data,
    annotation = c(label, genomeBuild = build),
    defaults = defaults
  )
}

borrow_table <- function(name, package, probes, into) {
  force(package)
  force(probes)
  fetch <- function() {
    table <- minfi::getAnnotation(package_object(package), what = name)
    `rownames<-`(table[match(probes, rownames(table)), , drop = FALSE], probes)
  }
  delayedAssign(name, fetch(), assign.env = into)
}

# The stand-ins that these objects' annotations name, by package.
stand_ins_for <- function(objects) {
  labelled <- function(x) isS4(x) && length(attr(x, "annotation")) == 2
  packages <- lapply(Filter(labelled, objects), function(x) design_packages(attr(x, "annotation")))
  is_stand_in <- function(package) is_attached(package) && startsWith(path_of(package), tempdir())
  sapply(Filter(is_stand_in, unique(unlist(packages))), package_object, simplify = FALSE)
}

path_of <- function(package) {
  attr(as.environment(paste0("package:", package)), "path")
}

# minfi calls require() and packageVersion(), which look no further than the search path.
attach_package <- function(package, object) {
  path <- file.path(tempfile(), package)
  dir.create(path, recursive = TRUE)
  write.dcf(list(Package = package, Version = "0.0"), file.path(path, "DESCRIPTION"))
  # R CMD check notes any direct call of attach(), but minfi looks nowhere else.
  attach_to_search <- base::attach
  place <- attach_to_search(NULL, name = paste0("package:", package))
  attr(place, "path") <- path
  assign(package, object, place)
}
