"""From several cohorts to one result."""

from pybrainmix.tl._meta.regions import meta_regions
from pybrainmix.tl._meta.sites import meta_analyze

__all__ = ["meta_analyze", "meta_regions"]
