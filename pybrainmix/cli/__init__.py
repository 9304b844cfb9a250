"""The `pybrainmix` command."""

from pybrainmix.cli.app import main

__all__ = ["main"]
