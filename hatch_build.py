"""Make the extra `r` fit the R on the path, against which rpy2 is about to be built."""

import re
import shutil
import subprocess

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Rpy2ForThisR(BuildHookInterface):
    """From 3.6.6 on, rpy2-rinterface calls functions that R gained in 4.5, and R 4.6 needs it.

    No environment marker can name the version of R.
    """

    def initialize(self, version: str, build_data: dict) -> None:
        if not (program := shutil.which("R")):
            return
        banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        found = re.search(r"R version (\d+)\.(\d+)", banner)
        if found and (int(found[1]), int(found[2])) < (4, 5):
            build_data["dependencies"].append("rpy2-rinterface<3.6.6; extra == 'r'")
