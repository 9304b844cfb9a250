"""How much memory an R file may ask for, given its size on disk.

Measured betas shrink to a half or so under compression, whereas a run of zeros shrinks a
million times. So a limit on the ratio refuses a crafted file at once, and no cohort of any size.
"""

FREE_BYTES = 256_000_000
MAX_EXPANSION = 100
MAX_DEPTH = 200

# What Python spends on each, beside its content.
OBJECT_BYTES = 500
STRING_BYTES = 64


class TooLargeError(ValueError):
    """A file is past a limit."""


class Allowance:
    """The bytes that a file's content may still take. Spend them before allocating."""

    def __init__(self, file_size: int) -> None:
        self._left = self._limit = FREE_BYTES + MAX_EXPANSION * file_size

    def spend(self, size: int) -> None:
        """Take some, or refuse."""
        if size < 0:
            raise ValueError("it states a negative length")
        self._left -= size
        if self._left < 0:
            raise TooLargeError(
                f"it would take more than {self._limit / 1e6:,.0f} MB, the limit for a file of its "
                f"size ({FREE_BYTES // 10**6} MB, plus {MAX_EXPANSION} times the file). If it is "
                "sound, save it from R with compress = FALSE, or without its other objects"
            )
