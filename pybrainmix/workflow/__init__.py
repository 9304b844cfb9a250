"""What the commands do: the pipeline, its output folder and its report.

`run`, `deconvolve`, `convert`, `demo` and `doctor` each hold the function of that name. The command
line imports this package to start, so nothing heavy may be imported here or in `running`.
"""
