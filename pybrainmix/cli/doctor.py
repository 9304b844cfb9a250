"""`pybrainmix doctor`: what is installed, and how to get what is not."""

import typer


def doctor() -> None:
    """Report on R, rpy2, the R packages and the data cache, with remedies."""
    from pybrainmix.workflow.doctor import doctor

    for line in doctor():
        typer.echo(line)
