# Text crosses as one block of UTF-8, since a call for each string is far too slow for probe names.

pack_strings <- function(text) {
  attributes(text) <- NULL
  list(writeBin(enc2utf8(text), raw(), useBytes = TRUE), which(is.na(text)))
}

unpack_strings <- function(bytes, count, missing) {
  text <- readBin(bytes, "character", count)
  Encoding(text) <- "UTF-8"
  text[missing] <- NA
  text
}

# An assay on disk, or with delayed operations, as an ordinary matrix.
realize_matrix <- function(x) {
  loadNamespace(attr(class(x), "package"))
  as.matrix(x)
}
