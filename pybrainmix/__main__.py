"""`python -m pybrainmix`."""

from pybrainmix.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
