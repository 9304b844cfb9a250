"""What can go wrong on the R side."""


class RError(ValueError):
    """R stopped with an error, whose message this carries."""


class RSetupError(OSError):
    """R, rpy2 or an R package is missing or broken. The message gives the remedy."""


def install_command(package: str) -> str:
    """Return the R command that installs a package. BiocManager also serves CRAN's."""
    return f'install.packages("BiocManager"); BiocManager::install("{package}")'
