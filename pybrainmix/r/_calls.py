"""Calling our R functions, with R's conditions raised as Python's."""

from pybrainmix._core.messages import log, warn
from pybrainmix.r._errors import RError, RSetupError, install_command
from pybrainmix.r._session import Sexp, helpers
from pybrainmix.r._to_r import r_list


def call(name: str, /, *args: object, **kwargs: object) -> Sexp:
    """Call a function of `r_helpers`. Arguments cross as values and are never parsed as code."""
    answer = helpers()["guarded"](helpers()[name], arguments(*args, **kwargs))
    outcome = members(answer)
    for message in outcome["messages"]:
        log.info("R: %s", message.strip())
    for warning in dict.fromkeys(outcome["warnings"]):
        warn(f"R: {warning}")
    if "missing" in outcome:
        package = outcome["missing"][0]
        raise RSetupError(
            f"The R package {package} is not installed. In R, run: {install_command(package)}"
        )
    if "error" in outcome:
        raise RError(f"R: {' '.join(outcome['error'])}")
    return outcome["value"]


def arguments(*args: object, **kwargs: object) -> Sexp:
    """Make the R list of a call's arguments."""
    return r_list([*args, *kwargs.values()], [""] * len(args) + [*kwargs])


def members(named_list: Sexp) -> dict[str, Sexp]:
    """Return the elements of an R list by name, unconverted."""
    return dict(zip(named_list.names, named_list, strict=True)) if len(named_list) else {}


def versions(*packages: str) -> dict[str, str]:
    """Return the versions of R and of these packages."""
    found = call("package_versions", packages)
    return {name: version[0] for name, version in members(found).items()}
