"""The container's keys, provenance, downloads, manifests and the mapping from R slots."""
