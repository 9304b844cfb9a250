"""R's objects as Python values, and the one mapping from their slots to AnnData.

Nothing here needs R. A file (`unserialize`) and a live session (`pybrainmix.r`) both
give a tree of `RValue`, which `frames` turns into pandas and `mapping` into AnnData.
"""
