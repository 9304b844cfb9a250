"""Sphinx's settings. `make docs` builds the manual into docs/_build, without a network."""

import pybrainmix

project = "pybrainmix"
release = pybrainmix.__version__

extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_copybutton"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]

# The pages are read in the repository too, so headings get GitHub's anchors.
myst_heading_anchors = 3
highlight_language = "none"
# Quotes stay straight, so that a value such as "ols" can be copied.
smartquotes_action = "D"

# In a docstring, `this` is code, as it is in Markdown.
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"pybrainmix {release}"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]
copybutton_exclude = ".linenos, .gp, .go"
