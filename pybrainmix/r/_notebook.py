"""`%load_ext pybrainmix`: rpy2's `%%R` cells, which now take and return AnnData."""

from typing import Any

from pybrainmix.r._converter import with_our_rules
from pybrainmix.r._session import in_r


@in_r
def load(ipython: Any) -> None:
    """Load rpy2's magics, and add our rules to their converter, and to no other."""
    ipython.extension_manager.load_extension("rpy2.ipython")
    options = ipython.magics_manager.registry["RMagics"].options
    options.converter = with_our_rules(options.converter)
